/*
 * The seam. filch-sim compiles the files that define these with this header first, and so keeps
 * them for threads outside a simulation. system.c and threads.c define the usual names.
 */
#ifndef FILCH_SIM_NATIVE_H
#define FILCH_SIM_NATIVE_H

#define filch_backoff filch_native_backoff
#define filch_clock_coarse filch_native_clock_coarse
#define filch_clock_now filch_native_clock_now
#define filch_cpus_available_to filch_native_cpus_available_to
#define filch_futex_wait filch_native_futex_wait
#define filch_futex_wake filch_native_futex_wake
#define filch_heavy_fence filch_native_heavy_fence
#define filch_heavy_fence_cost filch_native_heavy_fence_cost
#define filch_heavy_fence_usable filch_native_heavy_fence_usable
#define filch_mutex_lock filch_native_mutex_lock
#define filch_pages_map filch_native_pages_map
#define filch_pages_map_aligned filch_native_pages_map_aligned
#define filch_pages_map_eager filch_native_pages_map_eager
#define filch_pages_unmap filch_native_pages_unmap
#define filch_rcu_enter filch_native_rcu_enter
#define filch_rcu_leave filch_native_rcu_leave
#define filch_rcu_synchronize filch_native_rcu_synchronize
#define filch_rcu_usable filch_native_rcu_usable
#define filch_spin_step filch_native_spin_step
#define filch_thread_detach filch_native_thread_detach
#define filch_thread_join filch_native_thread_join
#define filch_thread_stack_is_low filch_native_thread_stack_is_low
#define filch_thread_start filch_native_thread_start
#define filch_thread_try_join filch_native_thread_try_join
#define filch_yield filch_native_yield

#endif
