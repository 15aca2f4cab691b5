lanes:
  compute: { threads: auto, queue-capacity: 64, backpressure: REJECT }
  journal: { threads: 1, queue-capacity: 16 } # for step 4
