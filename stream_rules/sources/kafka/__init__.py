"""Reading events from Kafka topics, and writing them there."""
