#ifndef LW_TESTS_RACES_UNLOCK_H
#define LW_TESTS_RACES_UNLOCK_H

/* Stands for another thread that gets its turn as this one next drops a lock. */
extern _Thread_local void (*after_unlock)(void);

#endif
