# Five independent Redis masters for trying out and testing locks. See README.md.

x-node: &node
  image: ${REDLOCK_IMAGE:-redis:8}
  command:
    - redis-server
    # Eviction would drop lock keys.
    - --maxmemory-policy
    - noeviction
    # The restart guard covers a node that comes back empty, so no lock needs to wait for a disk.
    - --save
    - ""
    - --appendonly
    - "no"
    # Clients on the host arrive through the bridge, which Redis does not count as local.
    - --protected-mode
    - "no"
  healthcheck:
    test: [CMD, redis-cli, -e, ping]
    interval: 1s
    timeout: 2s
    retries: 10
  restart: unless-stopped

services:
  node1:
    <<: *node
    ports: ["127.0.0.1:${REDLOCK_PORT_1:-7001}:6379"]
  node2:
    <<: *node
    ports: ["127.0.0.1:${REDLOCK_PORT_2:-7002}:6379"]
  node3:
    <<: *node
    ports: ["127.0.0.1:${REDLOCK_PORT_3:-7003}:6379"]
  node4:
    <<: *node
    ports: ["127.0.0.1:${REDLOCK_PORT_4:-7004}:6379"]
  node5:
    <<: *node
    ports: ["127.0.0.1:${REDLOCK_PORT_5:-7005}:6379"]
