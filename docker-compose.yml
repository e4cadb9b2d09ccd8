# docker compose up, then open http://127.0.0.1:8080/. See docs/deployment.md.
name: ghirbal

x-hardened: &hardened
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-ghirbal: &ghirbal
  <<: *hardened
  build: {context: ., target: worker}
  environment: &settings
    GHIRBAL_KAFKA_BROKERS: kafka:19092
    GHIRBAL_TRITON_URL: triton:8001
    GHIRBAL_REDIS_URL: redis://cache:6379
    GHIRBAL_CONFIG: ${GHIRBAL_CONFIG:-}
    GHIRBAL_DELIVERY: ${GHIRBAL_DELIVERY:-}
    GHIRBAL_AUDIT_RATE: ${GHIRBAL_AUDIT_RATE:-}
  volumes: ["./triton_repo:/app/triton_repo:ro"]

x-redis: &redis
  <<: *hardened
  image: redis:7.4.6-alpine
  user: redis
  restart: unless-stopped
  healthcheck: {test: [CMD, redis-cli, ping], interval: 5s}

services:
  kafka:
    <<: *hardened
    image: apache/kafka:3.9.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 30s
      start_period: 2m

  # Creates the topics, each with its retention.
  topics:
    <<: *ghirbal
    command: [topics]
    depends_on:
      kafka: {condition: service_healthy}

  samples:
    <<: *ghirbal
    command: [publish, --samples]
    depends_on:
      topics: {condition: service_completed_successfully}

  cache:
    <<: *redis
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]

  # The review queue must never evict. It needs no volume, since it is rebuilt from Kafka.
  queue:
    <<: *redis
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]

  triton:
    <<: *hardened
    build: {context: ., target: triton}
    restart: unless-stopped
    shm_size: 1gb
    ports: ["127.0.0.1:8001:8001"]
    volumes: ["./triton_repo:/models:ro"]
    healthcheck:
      test: [CMD, sh, /src/triton_health.sh, /models, "http://127.0.0.1:8000", "1"]
      interval: 10s
      timeout: 30s
      start_period: 5m

  worker:
    <<: *ghirbal
    command: [run]
    restart: unless-stopped
    stop_grace_period: 1m
    # A free host port, so that the service can be scaled: docker compose port worker 9464
    ports: ["127.0.0.1::9464"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as it; it.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 1m
    depends_on:
      topics: {condition: service_completed_successfully}
      triton: {condition: service_healthy}
      cache: {condition: service_healthy}

  console:
    <<: *ghirbal
    command: [serve]
    restart: unless-stopped
    environment:
      <<: *settings
      GHIRBAL_QUEUE_REDIS_URL: redis://queue:6379
      GHIRBAL_CONSOLE_HOST: 0.0.0.0
      GHIRBAL_CONSOLE_MODERATORS: ${GHIRBAL_CONSOLE_MODERATORS:-}
      GHIRBAL_CONSOLE_POST_URL: ${GHIRBAL_CONSOLE_POST_URL:-}
      GHIRBAL_API_KEYS: ${GHIRBAL_API_KEYS:-}
      GHIRBAL_CONSOLE_PUBLISHED_ON_LOOPBACK: "true"
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as it; it.urlopen('http://127.0.0.1:8080/healthz')"]
      interval: 10s
      start_period: 1m
    depends_on:
      topics: {condition: service_completed_successfully}
      triton: {condition: service_healthy}
      queue: {condition: service_healthy}

  # HOST_USER=$(id -u):$(id -g) docker compose run --rm train
  train:
    <<: *hardened
    profiles: [train]
    build: {context: ., target: train}
    user: ${HOST_USER:-1000:1000}
    shm_size: 1gb
    volumes: ["./triton_repo:/app/triton_repo", "data:/app/data"]
    command:
      - sh
      - -ec
      - |
        ghirbal download --data data
        for model in ${MODELS:-marbert arabert xlmr}; do
          ghirbal train "$$model" --data data --out "triton_repo/$$model/1"
        done

volumes:
  kafka:
  data:
