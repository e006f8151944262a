/* cuFFT, cuSOLVER, cuSPARSE and the rest of cuBLAS, called directly. */
#include <cublas_v2.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <cusparse.h>

#include "sim_check.h"

/* To within 1% or 256 KiB. */
#define NEAR(actual, expected)                                                                                  \
    EXPECT(llabs((long long)(actual) - (expected)) <= ((expected) / 100 > 1 << 18 ? (expected) / 100 : 1 << 18) \
               ? (expected)                                                                                     \
               : (long long)(actual),                                                                           \
           expected)

static size_t fft_bytes(int rows, int length, cufftType type, int batch) {
    size_t bytes;
    int lengths[] = {rows, length}, rank = rows > 1 ? 2 : 1;
    OK(cufftEstimateMany(rank, lengths + 2 - rank, NULL, 1, 0, NULL, 1, 0, type, batch, &bytes));
    return bytes;
}

/* What a real H100 asked for. */
static void measured_transforms(void) {
    EXPECT(fft_bytes(250, 250, CUFFT_R2C, 768), 0);
    EXPECT(fft_bytes(512, 512, CUFFT_C2C, 128), 0);
    EXPECT(fft_bytes(1009, 1009, CUFFT_Z2Z, 128), 0);
    EXPECT(fft_bytes(720, 1440, CUFFT_R2C, 1536), 6370099200);
    EXPECT(fft_bytes(721, 721, CUFFT_C2C, 128), 532317184);
    EXPECT(fft_bytes(512, 1022, CUFFT_Z2D, 128), 536870912);
    EXPECT(fft_bytes(400, 798, CUFFT_C2R, 128), 163430400);
    NEAR(fft_bytes(721, 721, CUFFT_R2C, 128), 532686336);
    NEAR(fft_bytes(1009, 1009, CUFFT_R2C, 1), 16289544);
}

/* The manual gives one copy of the data at best, and eight at worst. */
static void long_transforms(void) {
    EXPECT(fft_bytes(1, 1 << 20, CUFFT_C2C, 4), 32 * MIB);
    EXPECT(fft_bytes(1, 65537, CUFFT_C2C, 4), 16 * MIB);
}

static void plans(void) {
    cufftHandle plan;
    size_t bytes;
    OK(cufftPlan1d(&plan, 1 << 20, CUFFT_C2C, 4));
    EXPECT(used(), 32);
    OK(cufftExecC2C(plan, NULL, NULL, CUFFT_FORWARD));
    OK(cufftDestroy(plan));
    EXPECT(used(), 0);
    EXPECT(cufftExecC2C(plan, NULL, NULL, CUFFT_FORWARD), CUFFT_INVALID_PLAN);
    EXPECT(cufftPlan1d(&plan, 1 << 20, CUFFT_C2C, 4096), CUFFT_ALLOC_FAILED);
    EXPECT(cufftPlan2d(&plan, 8, 0, CUFFT_C2C), CUFFT_INVALID_SIZE);
    EXPECT(cufftPlan2d(&plan, 8, 8, (cufftType)7), CUFFT_INVALID_TYPE);

    OK(cufftCreate(&plan));
    OK(cufftSetAutoAllocation(plan, 0));
    OK(cufftXtMakePlanMany(plan, 1, &(long long){1 << 20}, NULL, 1, 0, CUDA_R_16F, NULL, 1, 0, CUDA_C_16F, 4, &bytes,
                           CUDA_C_16F));
    EXPECT(bytes, 8 * MIB);
    EXPECT(used(), 0);
    EXPECT(cufftXtExec(plan, NULL, NULL, CUFFT_FORWARD), CUFFT_NO_WORKSPACE);
}

static cusolverDnHandle_t solver;

static size_t qr_bytes(int64_t m, int64_t n) {
    size_t bytes, host_bytes;
    OK(cusolverDnXgeqrf_bufferSize(solver, NULL, m, n, CUDA_R_32F, NULL, m, CUDA_R_32F, NULL, CUDA_R_32F, &bytes,
                                   &host_bytes));
    return bytes;
}

static void measured_solvers(void) {
    const cusolverEigMode_t vectors = CUSOLVER_EIG_MODE_VECTOR;
    size_t bytes, host_bytes;
    int floats;
    OK(cusolverDnCreate(&solver));
    OK(cusolverDnSgesvdj_bufferSize(solver, vectors, 1, 8192, 2048, NULL, 8192, NULL, NULL, 8192, NULL, 2048, &floats,
                                    NULL));
    EXPECT(floats * 4, 96748544);
    EXPECT(qr_bytes(2048, 256), 3145856);
    OK(cusolverDnSorgqr_bufferSize(solver, 2048, 256, 256, NULL, 2048, NULL, &floats));
    EXPECT(floats * 4, 1377280);
    OK(cusolverDnXpotrf_bufferSize(solver, NULL, CUBLAS_FILL_MODE_LOWER, 10000, CUDA_R_32F, NULL, 10000, CUDA_R_32F,
                                   &bytes, &host_bytes));
    EXPECT(bytes, 392032);
}

/* What the static build of cuSOLVER 12.0.9 answers on the simulated H100. */
static void other_solvers(void) {
    const cusolverEigMode_t vectors = CUSOLVER_EIG_MODE_VECTOR;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    const cudaDataType single = CUDA_R_32F, wide = CUDA_R_64F;
    size_t bytes, host;
    int count;
    OK(cusolverDnCreate(&solver));
    OK(cusolverDnXsyevd_bufferSize(solver, NULL, vectors, lower, 4096, wide, NULL, 4096, wide, NULL, wide, &bytes,
                                   &host));
    NEAR(bytes, 541296280);
    OK(cusolverDnXsyevBatched_bufferSize(solver, NULL, vectors, lower, 64, single, NULL, 64, single, NULL, single,
                                         &bytes, &host, 1000));
    NEAR(bytes, 507920352);
    OK(cusolverDnSsyevjBatched_bufferSize(solver, vectors, lower, 16, NULL, 16, NULL, &count, NULL, 1000));
    NEAR(count * 4, 5256112);
    OK(cusolverDnSgesvd_bufferSize(solver, 4096, 1024, &count));
    NEAR(count, 16850176);
    OK(cusolverDnZgesvdj_bufferSize(solver, vectors, 1, 1024, 4096, NULL, 1024, NULL, NULL, 1024, NULL, 4096, &count,
                                    NULL));
    NEAR(count, 11077888);
    OK(cusolverDnCunmqr_bufferSize(solver, CUBLAS_SIDE_RIGHT, CUBLAS_OP_N, 1024, 4096, 256, NULL, 4096, NULL, NULL,
                                   1024, &count));
    EXPECT(count, 1443072);
    NEAR(qr_bytes(1000000, 128), 73328384);
    EXPECT(cusolverDnSgesvd_bufferSize(solver, 40000, 40000, &count), CUSOLVER_STATUS_INVALID_VALUE);
    EXPECT(cusolverDnSgesvd_bufferSize(solver, -1, 4, &count), CUSOLVER_STATUS_INVALID_VALUE);
    EXPECT(cusolverDnSgesvd_bufferSize(NULL, 4, 4, &count), CUSOLVER_STATUS_NOT_INITIALIZED);
}

static cusparseSpMatDescr_t square(int64_t side, int64_t entries) {
    cusparseSpMatDescr_t matrix;
    OK(cusparseCreateCsr(&matrix, side, side, entries, NULL, NULL, NULL, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                         CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    return matrix;
}

static cusparseDnMatDescr_t dense(int64_t rows, int64_t columns) {
    cusparseDnMatDescr_t matrix;
    OK(cusparseCreateDnMat(&matrix, rows, columns, rows, NULL, CUDA_R_32F, CUSPARSE_ORDER_COL));
    return matrix;
}

/* The first size is a real H100's, and the others are those of the static build of cuSPARSE 12.7.3. */
static void sparse(void) {
    cusparseHandle_t handle;
    size_t bytes;
    OK(cusparseCreate(&handle));
    cusparseDnMatDescr_t x = dense(500000, 128), y = dense(100000, 64);
    OK(cusparseSpMM_bufferSize(handle, 0, 0, NULL, square(500000, 7999883), x, NULL, x, CUDA_R_32F,
                               CUSPARSE_SPMM_ALG_DEFAULT, &bytes));
    EXPECT(bytes, 125007);
    OK(cusparseSpSM_bufferSize(handle, 0, 0, NULL, square(100000, 3200000), y, y, CUDA_R_32F, 0, NULL, &bytes));
    EXPECT(bytes, 56800242);

    cusparseSpMatDescr_t a = square(10000, 100000), product = square(10000, 0);
    int64_t rows, columns, entries;
    OK(cusparseSpGEMM_compute(handle, 0, 0, NULL, a, a, NULL, product, CUDA_R_32F, 0, NULL, &bytes, NULL));
    NEAR(bytes, 24086287);
    OK(cusparseSpMatGetSize(product, &rows, &columns, &entries));
    EXPECT(entries, 1000000);

    int number = 0, *on_card;
    OK(cusparseXcsrgeam2Nnz(handle, 3, 4, NULL, 7, NULL, NULL, NULL, 8, NULL, NULL, NULL, NULL, &number, NULL));
    EXPECT(number, 12);
    OK(cudaMalloc((void **)&on_card, sizeof number));
    OK(cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_DEVICE));
    OK(cusparseXbsrsv2_zeroPivot(handle, NULL, on_card));
    OK(cudaMemcpy(&number, on_card, sizeof number, cudaMemcpyDeviceToHost));
    EXPECT(number, -1);
}

static void vectors(void) {
    cublasHandle_t blas;
    float *on_card, all[] = {1, 2, 3, 4}, odd[2], norm = 1;
    int64_t position = 0;
    OK(cublasCreate(&blas));
    OK(cudaMalloc((void **)&on_card, sizeof all));
    OK(cublasSetMatrix(2, 2, sizeof *all, all, 2, on_card, 2));
    OK(cublasGetVector(2, sizeof *all, on_card, 2, odd, 1));
    EXPECT(odd[0] * 10 + odd[1], 13);
    OK(cublasIsamax_64(blas, 4, on_card, 1, &position));
    EXPECT(position, 1);
    OK(cublasNrm2Ex(blas, 4, on_card, CUDA_R_32F, 1, &norm, CUDA_R_32F, CUDA_R_32F));
    EXPECT(norm == 0, 1);
}

/* With cufftPlan1d=2, cusolverDnCreate=7@2, cusolverDnSgetrf=6, cusolverDnDgeqrf_bufferSize=7 and cusparseCreate=1. */
static void injected(void) {
    EXPECT(cufftPlan1d(&(cufftHandle){0}, 8, CUFFT_C2C, 1), CUFFT_ALLOC_FAILED);
    OK(cusolverDnCreate(&solver));
    EXPECT(cusolverDnCreate(&(cusolverDnHandle_t){0}), CUSOLVER_STATUS_INTERNAL_ERROR);
    OK(cusolverDnSgetrf_bufferSize(solver, 8, 8, NULL, 8, &(int){0}));
    EXPECT(cusolverDnSgetrf(solver, 8, 8, NULL, 8, NULL, NULL, NULL), CUSOLVER_STATUS_EXECUTION_FAILED);
    EXPECT(cusolverDnDgeqrf_bufferSize(solver, 8, 8, NULL, 8, &(int){0}), CUSOLVER_STATUS_INTERNAL_ERROR);
    EXPECT(cusparseCreate(&(cusparseHandle_t){0}), CUSPARSE_STATUS_NOT_INITIALIZED);
}

CASES(CASE(measured_transforms), CASE(long_transforms), CASE(plans), CASE(measured_solvers), CASE(other_solvers),
      CASE(sparse), CASE(vectors), CASE(injected))
