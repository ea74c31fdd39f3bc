/* A small number for each thread that calls the library, and what happens when that thread ends. */
#ifndef FILCH_BASE_THREAD_NUMBER_H
#define FILCH_BASE_THREAD_NUMBER_H

/* No other living thread has it. 0 until filch_thread_enrol(). A later thread gets it again. */
extern _Thread_local unsigned filch_thread_number;

/* Returns the number, or 0 if it cannot arrange to hear of the thread's exit. */
unsigned filch_thread_enrol(void);
/* Has at_exit called when an enrolled thread ends, before its free slab objects are given back. */
void filch_thread_at_exit(void (*at_exit)(void));

/* In a child process. */
void filch_thread_after_fork(void);

#endif
