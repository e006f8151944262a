/* cuFFT. A plan is a number. It allocates its own workspace unless it is told not to, as PyTorch tells it. */
#include "sim/libraries/cufft_sizes.h"
#include "sim/libraries/math_abi.h"

#include <uthash.h>

struct plan {
    int number;
    bool is_made, caller_allocates;
    struct workspace workspace;
    size_t bytes;
    char *own_area;
    void *area, *stream;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct plan *plans;

static struct plan *find_plan(int number) {
    struct plan *plan;
    pthread_mutex_lock(&lock);
    HASH_FIND_INT(plans, &number, plan);
    pthread_mutex_unlock(&lock);
    return plan;
}

#define ENTER(number)                      \
    INJECT();                              \
    struct plan *plan = find_plan(number); \
    if (!plan) return FFT_INVALID_PLAN

static int fft_status(int status) {
    return !status ? OK : status == OUT_OF_MEMORY ? FFT_ALLOC_FAILED : FFT_INTERNAL_ERROR;
}

static int create(int *number) {
    static int last_number;
    if (!number) return FFT_INVALID_VALUE;
    TRY(fft_status(library_load(CUFFT)));
    struct plan *plan = NEW(struct plan);
    pthread_mutex_lock(&lock);
    *number = plan->number = ++last_number;
    HASH_ADD_INT(plans, number, plan);
    pthread_mutex_unlock(&lock);
    return OK;
}

static void set_area(struct plan *plan, void *area) {
    if (plan->own_area) cu->cuMemFree(plan->own_area);
    plan->own_area = NULL;
    plan->area = area;
}

static void destroy(struct plan *plan) {
    set_area(plan, NULL);
    pthread_mutex_lock(&lock);
    HASH_DEL(plans, plan);
    pthread_mutex_unlock(&lock);
    free(plan);
}

/* A transform as the caller gave it, with lengths of either width. */
struct request {
    int rank;
    const int *lengths;
    const long long *long_lengths;
    long long batch;
    int input_type, output_type;
    bool is_strided;
};

static struct request with_type(struct request request, int type) {
    bool is_double = type == FFT_Z2Z || type == FFT_D2Z || type == FFT_Z2D;
    int real = is_double ? REAL_64F : REAL_32F, pair = is_double ? COMPLEX_64F : COMPLEX_32F;
    request.input_type = type == FFT_C2C || type == FFT_Z2Z || type == FFT_C2R || type == FFT_Z2D ? pair : real;
    request.output_type = type == FFT_C2C || type == FFT_Z2Z || type == FFT_R2C || type == FFT_D2Z ? pair : real;
    return request;
}

static int describe(struct request request, struct workspace *workspace) {
    if (!is_complex(request.input_type) && !is_complex(request.output_type)) return FFT_INVALID_TYPE;
    if (!request.lengths && !request.long_lengths) return FFT_INVALID_VALUE;
    if (request.rank < 1 || request.rank > FFT_MOST_DIMENSIONS || request.batch < 1) return FFT_INVALID_SIZE;
    struct transform transform = {
        .rank = request.rank,
        .batch = (size_t)request.batch,
        .complex_bytes = larger(data_bytes(request.input_type), data_bytes(request.output_type)),
        .is_real = request.input_type != request.output_type,
        .is_strided = request.is_strided,
    };
    for (int i = 0; i < request.rank; i++) {
        long long length = request.lengths ? request.lengths[i] : request.long_lengths[i];
        if (length < 1) return FFT_INVALID_SIZE;
        transform.lengths[i] = (size_t)length;
    }
    *workspace = fft_workspace(&transform);
    return OK;
}

static int estimate(struct request request, size_t *bytes) {
    struct workspace workspace;
    if (!bytes) return FFT_INVALID_VALUE;
    TRY(describe(request, &workspace));
    *bytes = workspace_offer(&workspace);
    return OK;
}

static int make(struct plan *plan, struct request request, size_t *bytes) {
    if (plan->is_made) return FFT_INVALID_PLAN;
    TRY(describe(request, &plan->workspace));
    plan->bytes = workspace_offer(&plan->workspace);
    if (plan->bytes && !plan->caller_allocates) {
        TRY(fft_status(client_use_context()));
        TRY(fft_status(cu->cuMemAlloc(&plan->own_area, plan->bytes)));
        plan->area = plan->own_area;
    }
    plan->is_made = true;
    if (bytes) *bytes = plan->bytes;
    return OK;
}

static int create_and_make(int *number, struct request request) {
    TRY(create(number));
    struct plan *plan = find_plan(*number);
    int status = make(plan, request, NULL);
    if (status) destroy(plan);
    return status;
}

#define ON_A_PLAN(make_name, size_name, parameters, request)        \
    CALL(make_name, int number, UNPACK parameters, size_t *bytes) { \
        ENTER(number);                                              \
        return make(plan, request, bytes);                          \
    }                                                               \
    CALL(size_name, int number, UNPACK parameters, size_t *bytes) { \
        ENTER(number);                                              \
        return estimate(request, bytes);                            \
    }

#define EVERY_WAY(form, parameters, request)                                \
    ON_A_PLAN(cufftMakePlan##form, cufftGetSize##form, parameters, request) \
    CALL(cufftPlan##form, int *number, UNPACK parameters) {                 \
        INJECT();                                                           \
        return create_and_make(number, request);                            \
    }                                                                       \
    CALL(cufftEstimate##form, UNPACK parameters, size_t *bytes) {           \
        INJECT();                                                           \
        return estimate(request, bytes);                                    \
    }

#define TYPED(...) with_type((struct request){__VA_ARGS__}, type)
#define LAYOUT(integer, side) const integer *side##_storage, integer side##_stride, UNUSED integer side##_distance
#define IS_STRIDED (in_storage && out_storage && (in_stride > 1 || out_stride > 1))
#define MANY(integer) \
    (int rank, const integer *lengths, LAYOUT(integer, in), LAYOUT(integer, out), int type, integer batch)

EVERY_WAY(1d, (int x, int type, int batch), TYPED(1, &x, .batch = batch))
EVERY_WAY(2d, (int x, int y, int type), TYPED(2, (int[]){x, y}, .batch = 1))
EVERY_WAY(3d, (int x, int y, int z, int type), TYPED(3, (int[]){x, y, z}, .batch = 1))
EVERY_WAY(Many, MANY(int), TYPED(rank, lengths, .batch = batch, .is_strided = IS_STRIDED))
ON_A_PLAN(cufftMakePlanMany64, cufftGetSizeMany64, MANY(long long),
          TYPED(rank, NULL, lengths, batch, .is_strided = IS_STRIDED))
ON_A_PLAN(cufftXtMakePlanMany, cufftXtGetSizeMany,
          (int rank, const long long *lengths, LAYOUT(long long, in), int in_type, LAYOUT(long long, out), int out_type,
           long long batch),
          ((struct request){rank, NULL, lengths, batch, in_type, out_type, IS_STRIDED}))

CALL(cufftCreate, int *number) {
    INJECT();
    return create(number);
}

CALL(cufftDestroy, int number) {
    ENTER(number);
    destroy(plan);
    return OK;
}

CALL(cufftGetSize, int number, size_t *bytes) {
    ENTER(number);
    if (!bytes) return FFT_INVALID_VALUE;
    *bytes = plan->bytes;
    return OK;
}

CALL(cufftSetAutoAllocation, int number, int is_automatic) {
    ENTER(number);
    plan->caller_allocates = !is_automatic;
    return OK;
}

CALL(cufftSetWorkArea, int number, void *area) {
    ENTER(number);
    set_area(plan, area);
    return OK;
}

CALL(cufftSetStream, int number, void *stream) {
    ENTER(number);
    plan->stream = stream;
    return OK;
}

static int execute(const char *name, const struct plan *plan) {
    if (!plan->is_made) return FFT_INVALID_PLAN;
    if (plan->bytes && !plan->area) return FFT_NO_WORKSPACE;
    workspace_ran(&plan->workspace);
    return library_launch(name, plan->stream, false) ? FFT_EXECUTION_FAILED : OK;
}

#define EXECUTE(name)                \
    CALL(name, int number) {         \
        ENTER(number);               \
        return execute(#name, plan); \
    }

/* clang-format off */
EXECUTE(cufftXtExec) EXECUTE(cufftExecC2C) EXECUTE(cufftExecR2C) EXECUTE(cufftExecC2R)
EXECUTE(cufftExecZ2Z) EXECUTE(cufftExecD2Z) EXECUTE(cufftExecZ2D)
