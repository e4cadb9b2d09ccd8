# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
# Needs NVIDIA's driver 580 or later, and its container toolkit.

x-gpu: &gpu
  # Without it, a driver that torch cannot use would leave the models on one CPU thread.
  environment: {GHIRBAL_DEVICE: cuda}
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

services:
  triton:
    <<: *gpu
    build:
      args: {DEVICE: cuda}

  train: *gpu
