# toolwharf for Portainer: paste this as a stack. It needs no build context, only the images.
# Build those once on the Docker host, in a checkout:  docker compose build
# For images in a registry, set IMAGE_PREFIX to the likes of registry.example.com/me/
#
# The admin key is in the toolwharf container's first log, unless you set TOOLWHARF_API_KEY.
x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  toolwharf:
    <<: *confined
    image: ${IMAGE_PREFIX:-}toolwharf-service
    init: true
    # Set BIND_ADDRESS=0.0.0.0 to reach it from other machines.
    ports: ["${BIND_ADDRESS:-127.0.0.1}:${TOOLWHARF_PORT:-8080}:8080"]
    # Portainer writes the stack's variables here: TOOLWHARF_MODEL, OPENAI_API_KEY and so on.
    env_file: [{path: stack.env, required: false}]
    environment:
      TOOLWHARF_SANDBOX_SOCKET: /run/worker/worker.sock
      TOOLWHARF_DOCKER_HOST: unix:///run/proxy/proxy.sock
    volumes:
      - data:/data
      - models:/cache
      - worker-socket:/run/worker:ro
      - proxy-socket:/run/proxy:ro
      # - /srv/toolwharf:/config:ro  # a folder that holds toolwharf.yaml
    tmpfs: [/tmp]
    extra_hosts: ["host.docker.internal:host-gateway"]
    stop_grace_period: 40s
    depends_on: [worker, docker-proxy]

  # Runs the model's code, four scripts at a time, with no network and no secrets.
  worker:
    <<: *confined
    image: ${IMAGE_PREFIX:-}toolwharf-worker
    network_mode: none
    volumes: [worker-socket:/run/worker]
    tmpfs: ["/tmp:size=320m,mode=1777"]
    mem_limit: 1700m
    memswap_limit: 1700m
    pids_limit: 384
    cpu_period: 100000
    cpu_quota: 200000

  # The only holder of the Docker socket. It passes the container list and events.
  docker-proxy:
    <<: *confined
    image: ${IMAGE_PREFIX:-}toolwharf-proxy
    network_mode: none
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/run/engine.sock:ro
      - proxy-socket:/run/proxy
    mem_limit: 64m
    pids_limit: 32

networks:
  # Put a container on this network, label it toolwharf.openapi=/openapi.json, and it is tools.
  default:
    name: ${NETWORK_NAME:-toolwharf}

volumes:
  data:
  models:
  worker-socket:
  proxy-socket:
