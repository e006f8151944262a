#include "record/cuda/call.h"

#include "record/cuda/api.h"

#include <pthread.h>
#include <string.h>

bool forward(struct call *call) {
    pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->errno_for_job;
    call->returned = call_with(call->real, call->word, call->hook->words);
    call->status = (int)call->returned;
    call->errno_for_job = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    return call->status == CUDA_SUCCESS;
}

bool claim(struct call *call) {
    if (call->recorded) return false;
    for (; call; call = call->outer) call->recorded = true;
    return true;
}

const struct call *as_called(const struct call *call) {
    while (call->outer && call->outer->hook->library <= RUNTIME) call = call->outer;
    return call;
}

bool uses_per_thread_stream(const struct hook *hook) { return strstr(hook->symbol, "_ptsz") != NULL; }
