spec_version: 1
name: floodgate
version: 0.1.0
type: space
runtime: fastapi
app: floodgate.server:create_app
port: 8000
validation:
  reward:
    range: [0.0, 1.0]
    oracle_tolerance: 1.0e-6
    floor_margin: 0.7  # doing nothing gets 0.215
  resources:
    cpu: 2.0
    memory_mb: 2048
    disk_mb: 512
    episode_timeout_s: 120.0
  network:
    mode: no-network
  capabilities:
    verifier:
      kind: reward_channel
    task_api: true
    declared_tools: [simulate, commit, submit]
  types:
    tags: [control, planning, reservoirs]
