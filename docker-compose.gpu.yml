# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build

x-gpu: &gpu
  resources:
    reservations:
      devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

services:
  triton:
    build:
      args: {EXTRAS: "[gpu]"}
    deploy: *gpu

  train:
    deploy: *gpu
