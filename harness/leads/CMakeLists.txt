harness_command(leads contests.c judge.c leads.c)
