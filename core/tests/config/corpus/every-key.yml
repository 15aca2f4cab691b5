main:
  queue-capacity: 300
  budget-micros: 1500
  backpressure: DROP_LOWEST
lanes:
  disk:
    threads: 6
    queue-capacity: 4096
    backpressure: BLOCK
    block-ms: forever
  render:
    queue: mutex
    pool: condvar
    spin-micros: 0
    pin: true
    cpus: [0, 2-6:2]
    nice: -5
    stack-size: 512KiB
    queue-order: relaxed
watchdog: { enabled: false, stall-seconds: 20, slow-task-ms: 500, dump-threads: true }
shutdown: { drain-ms: 500 }
