"""Where events come from: files, Kafka and the simulated shop."""
