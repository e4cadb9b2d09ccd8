#!/bin/sh
# Usage: triton_health.sh REPOSITORY URL [PID]
# Checks Triton by inference, because its own probes stay green after a model's process has died. It does
# not start that process again, and Docker does not restart an unhealthy container: so PID is then stopped.
request='{"inputs": [{"name": "REQUEST", "shape": [1, 1], "datatype": "BYTES",
  "data": ["{\"texts\": [\"hello\"], \"languages\": [\"en\"]}"]}]}'

for config in "$1"/*/config.pbtxt; do
  model=$(basename "$(dirname "$config")")
  answer=$(curl --silent --show-error --data "$request" "$2/v2/models/$model/infer")
  case $answer in
    *'"outputs"'* | *'not built'*) continue ;;
    *'is not healthy'*) [ -z "${3:-}" ] || kill "$3" ;;
  esac
  echo "$model: $answer" >&2
  exit 1
done
