/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* The statuses that calls return. */
#ifndef FILCH_PUBLIC_STATUS_H
#define FILCH_PUBLIC_STATUS_H

#include "base.h"

FILCH_BEGIN_DECLS

/** @brief What a call that can fail returns */
typedef enum filch_status {
    FILCH_OK,        /**< Success; zero. */
    FILCH_EINVAL,    /**< An argument or setting is wrong. Nothing was changed. */
    FILCH_ENOMEM,    /**< Memory, or another resource of the system, ran out. */
    FILCH_ETHREAD,   /**< No worker exists and none could be started. */
    FILCH_EFULL,     /**< Workers and queue are saturated. */
    FILCH_ESHUTDOWN, /**< The pool takes no more work, whatever its rejection policy. */
    FILCH_ETIMEDOUT, /**< The wait's timeout passed. */
    FILCH_EINTR,     /**< The waiting task was interrupted. */
    FILCH_ECANCELED, /**< The task was cancelled or dropped. */
    FILCH_EFAILED,   /**< The task returned non-zero, or ended its thread. */
    FILCH_EDEADLK,   /**< The wait could never end, such as destroy from the pool's own worker. */
    FILCH_EFORKED,   /**< The pool was made before fork(), and this is the child. */
    FILCH_EIO,       /**< The stream could not be written. */
} filch_status;

/**
 * @brief Describe a status
 *
 * @return A static string in English. Never NULL, even for a value that is no status.
 */
const char *filch_strerror(filch_status status);

FILCH_END_DECLS

#endif
