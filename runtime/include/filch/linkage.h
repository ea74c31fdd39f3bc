/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Linkage and visibility of the public declarations. */
#ifndef FILCH_PUBLIC_LINKAGE_H
#define FILCH_PUBLIC_LINKAGE_H

/*
 * Each header puts its declarations between these two. They give C linkage in C++, and default
 * visibility in the library, whose other symbols are hidden. They are not for users.
 */
#ifdef __cplusplus
#define FILCH_BEGIN_DECLS                                                                          \
    extern "C" {                                                                                   \
    _Pragma("GCC visibility push(default)")
#define FILCH_END_DECLS                                                                            \
    _Pragma("GCC visibility pop")                                                                  \
    }
#else
#define FILCH_BEGIN_DECLS _Pragma("GCC visibility push(default)")
#define FILCH_END_DECLS _Pragma("GCC visibility pop")
#endif

#endif
