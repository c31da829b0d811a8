# One container for each episode. It has no network and no volume, and can write only to memory.
services:
  default:
    build: .
    image: floodgate-code  # With a name, the image is built once, and not for each episode.
    command: tail -f /dev/null
    init: true
    stop_grace_period: 1s
    network_mode: none
    user: "65534:65534"
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    read_only: true
    tmpfs: ["/work:mode=1777,size=512m", "/tmp:mode=1777,size=256m"]
    working_dir: /work
    cpus: 1.0
    mem_limit: 2g
    pids_limit: 256
