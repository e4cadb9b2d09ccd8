#!/bin/sh
# Usage: triton_health.sh REPOSITORY URL [PID]
# Checks Triton by inference, because its own probes stay green after a model's process has died or lost its
# GPU. Only a restart mends either, and Docker does not restart an unhealthy container: so PID is then stopped.

# Rude enough to reach a model's last stage.
texts='\"texts\": [\"good morning, you stupid idiot\"]'

infer() {
  curl --silent --show-error "$url/v2/models/$model/infer" --data \
    '{"inputs": [{"name": "REQUEST", "shape": [1, 1], "datatype": "BYTES", "data": ["{'"$1"'}"]}]}'
}

url=$2
for config in "$1"/*/config.pbtxt; do
  model=$(basename "$(dirname "$config")")
  answer=$(infer "$texts"', \"languages\": [\"en\"]')
  case $answer in
    *'not built to score'*) answer=$(infer "$texts") ;;
  esac
  case $answer in
    *'"outputs"'* | *'not built'*) continue ;;
    *'is not healthy'* | *'The model failed'*) [ -z "${3:-}" ] || kill "$3" ;;
  esac
  echo "$model: $answer" >&2
  exit 1
done
