/* Records what a card is, and who is on it. */
#ifndef VRAMTRACE_RECORD_CUDA_CARD_H
#define VRAMTRACE_RECORD_CUDA_CARD_H

#include <stdbool.h>

/* Starts recording, and describes the device if it is new. False if there is no trace. */
bool record_device(int device);

/* NVML's handle of a device that has been described, or NULL. */
void *nvml_card(int device);

void record_card(int device);
bool has_met_neighbours(void);

/* Keeps the picture of the neighbours fresh for a peak, at most once in a few seconds. */
void record_card_if_stale(int device);

#endif
