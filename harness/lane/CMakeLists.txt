harness_command(lane command.c jobs.c measure.c plan.c reenact.c replay.c settings.c stand_ins.c)
