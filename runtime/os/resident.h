#ifndef FILCH_OS_RESIDENT_H
#define FILCH_OS_RESIDENT_H

/*
 * Keeps dlclose() from unmapping the library, or a plug-in that has linked it in. Threads that have
 * called it run its code when they end.
 */
void filch_stay_loaded(void);

#endif
