/* For builds of the library in which short programs cross the ends of blocks, arrays and batches.
 */
#ifndef FILCH_TESTS_SMALL_SIZES_H
#define FILCH_TESTS_SMALL_SIZES_H

#define BATCH_SLOTS 8
#define DEQUE_FIRST_SLOTS 4
#define FIFO_BLOCK_BYTES 4096
#define FIFO_PATIENCE 2
#define LANE_FIRST_BYTES 4096
#define LANE_LARGEST_BYTES 4096
#define FORKS_DEPTH 4
#define FORKS_SHARED_POPS 2

#endif
