# Stream Rules on Kafka and Redis, with two of each role and a simulated shop.
# Needs REDIS_PASSWORD and STREAM_RULES_ADMIN_TOKEN in .env: see docs/deployment.md.
name: stream-rules

x-program: &program
  build: {context: ., dockerfile: deploy/Dockerfile}
  init: true
  read_only: true
  tmpfs: [/tmp]
  volumes: ["kernels:/var/cache/stream-rules"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-role: &role
  <<: *program
  environment:
    STREAM_RULES_HOST: 0.0.0.0  # of the container; `ports` decides who reaches it
    STREAM_RULES_STORE: redis://:${REDIS_PASSWORD:?see docs/deployment.md}@redis:6379/0
    STREAM_RULES_SHOP: ${STREAM_RULES_SHOP:-demo}
    STREAM_RULES_KAFKA: kafka:19092
    STREAM_RULES_TOPIC: ${STREAM_RULES_TOPIC:-simulated}
    STREAM_RULES_ADMIN_TOKEN: ${STREAM_RULES_ADMIN_TOKEN:?see docs/deployment.md}
  env_file: [.env]  # any other option or secret
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import http.client as h; c = h.HTTPConnection("localhost:8000"); c.request("GET", "/readyz"); exit(c.getresponse().status != 200)
    interval: 10s
    timeout: 5s
    start_period: 5m
  stop_grace_period: 20s

x-dask: &dask
  <<: *program
  profiles: [dask]
  networks: [dask]  # whoever reaches Dask can run code on it, so it is apart and has no port
  volumes: ["kernels:/var/cache/stream-rules", "spill:/var/tmp", "${DATA:-./data}:/data:ro"]
  environment:
    DASK_TEMPORARY_DIRECTORY: /var/tmp
    DASK_DISTRIBUTED__WORKER__MEMORY__TARGET: "0.15"

services:
  ingester-1: &ingester
    <<: *role
    command: stream-rules serve --role ingester
    ports: ["127.0.0.1:8010:8000"]
  ingester-2:
    <<: *ingester
    ports: ["127.0.0.1:8011:8000"]

  engine-1: &engine
    <<: *role
    command: stream-rules serve --role engine
  engine-2: *engine  # whichever starts second stands by

  server-1: &server
    <<: *role
    command: stream-rules serve --role server
    ports: ["127.0.0.1:8000:8000"]
  server-2:
    <<: *server
    ports: ["127.0.0.1:8001:8000"]

  simulated-shop:
    <<: *program
    command: stream-rules demo --kafka kafka:19092 --topic simulated
    depends_on:
      kafka: {condition: service_healthy}

  redis:
    image: redis:7.4-alpine
    command: [redis-server, /etc/redis.conf, --requirepass, "${REDIS_PASSWORD:?see docs/deployment.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["./deploy/redis.conf:/etc/redis.conf:ro", "redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli -u redis://redis:6379 ping | grep -q PONG"]
      interval: 5s
      start_period: 2m
    restart: unless-stopped

  kafka:
    image: apache/kafka:4.1.2
    hostname: kafka
    environment:
      CLUSTER_ID: c3RyZWFtLXJ1bGVzLWRldg
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://kafka:19092,HOST://kafka:9092,CONTROLLER://kafka:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: "4"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/kafka/19092"]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  dask-scheduler:
    <<: *dask
    command: dask scheduler --host dask-scheduler:8786 --no-dashboard --dashboard-address 127.0.0.1:0
  dask-worker:
    <<: *dask
    command: dask worker tcp://dask-scheduler:8786 --nthreads 1 --memory-limit 2GB --no-dashboard
    deploy: {replicas: 2}
    depends_on: [dask-scheduler]
  mine:
    <<: *dask
    entrypoint: stream-rules mine --cluster tcp://dask-scheduler:8786
    command: /data
    depends_on: [dask-worker]
    restart: "no"

networks:
  dask: {internal: true}

volumes:
  kafka:
  kernels:
  redis:
  spill:
