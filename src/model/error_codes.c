#include "model/error_codes.h"

#include "base/text.h"

static const struct error_code cuda_codes[] = {
    {1, "cudaErrorInvalidValue", "an invalid argument", ERROR_OTHER},
    {2, "cudaErrorMemoryAllocation", "out of memory", ERROR_OTHER},
    {3, "cudaErrorInitializationError", "CUDA could not be initialised", ERROR_FORKED},
    {4, "cudaErrorCudartUnloading", "CUDA is shutting down", ERROR_OTHER},
    {9, "cudaErrorInvalidConfiguration", "an invalid launch configuration", ERROR_LAUNCH},
    {34, "cudaErrorStubLibrary", "the driver is a stub library", ERROR_DRIVER},
    {35, "cudaErrorInsufficientDriver", "the driver is too old for this CUDA runtime", ERROR_DRIVER},
    {46, "cudaErrorDevicesUnavailable", "the device is busy or unavailable", ERROR_NO_DEVICE},
    {98, "cudaErrorInvalidDeviceFunction", "an invalid device function", ERROR_ARCHITECTURE},
    {100, "cudaErrorNoDevice", "no CUDA device was found", ERROR_NO_DEVICE},
    {101, "cudaErrorInvalidDevice", "an invalid device number", ERROR_NO_DEVICE},
    {200, "cudaErrorInvalidKernelImage", "an invalid kernel image", ERROR_ARCHITECTURE},
    {201, "cudaErrorDeviceUninitialized", "an invalid context", ERROR_OTHER},
    {209, "cudaErrorNoKernelImageForDevice", "no kernel image is available for this card", ERROR_ARCHITECTURE},
    {214, "cudaErrorECCUncorrectable", "an uncorrectable ECC error", ERROR_HARDWARE},
    {217, "cudaErrorPeerAccessUnsupported", "peer access is not supported", ERROR_OTHER},
    {218, "cudaErrorInvalidPtx", "PTX could not be compiled", ERROR_ARCHITECTURE},
    {220, "cudaErrorNvlinkUncorrectable", "an uncorrectable NVLink error", ERROR_HARDWARE},
    {222, "cudaErrorUnsupportedPtxVersion", "the PTX is newer than the driver", ERROR_DRIVER},
    {226, "cudaErrorContained", "a contained GPU error", ERROR_HARDWARE},
    {400, "cudaErrorInvalidResourceHandle", "an invalid handle", ERROR_OTHER},
    {500, "cudaErrorSymbolNotFound", "a symbol was not found", ERROR_OTHER},
    {600, "cudaErrorNotReady", "not ready", ERROR_OTHER},
    {700, "cudaErrorIllegalAddress", "an illegal memory access", ERROR_IN_KERNEL},
    {701, "cudaErrorLaunchOutOfResources", "too many resources for a launch", ERROR_LAUNCH},
    {702, "cudaErrorLaunchTimeout", "a kernel ran for too long", ERROR_IN_KERNEL},
    {704, "cudaErrorPeerAccessAlreadyEnabled", "peer access is already enabled", ERROR_OTHER},
    {710, "cudaErrorAssert", "a device-side assert", ERROR_ASSERT},
    {712, "cudaErrorHostMemoryAlreadyRegistered", "the memory is already registered", ERROR_OTHER},
    {714, "cudaErrorHardwareStackError", "a kernel's stack is corrupt", ERROR_IN_KERNEL},
    {715, "cudaErrorIllegalInstruction", "an illegal instruction", ERROR_IN_KERNEL},
    {716, "cudaErrorMisalignedAddress", "a misaligned address", ERROR_IN_KERNEL},
    {717, "cudaErrorInvalidAddressSpace", "an invalid address space", ERROR_IN_KERNEL},
    {718, "cudaErrorInvalidPc", "an invalid program counter", ERROR_IN_KERNEL},
    {719, "cudaErrorLaunchFailure", "an unspecified launch failure", ERROR_IN_KERNEL},
    {721, "cudaErrorTensorMemoryLeak", "a kernel left tensor memory allocated", ERROR_IN_KERNEL},
    {800, "cudaErrorNotPermitted", "the operation is not permitted", ERROR_OTHER},
    {801, "cudaErrorNotSupported", "the operation is not supported", ERROR_OTHER},
    {802, "cudaErrorSystemNotReady", "the system is not yet initialised", ERROR_NO_DEVICE},
    {803, "cudaErrorSystemDriverMismatch", "the driver's library and kernel module differ", ERROR_DRIVER},
    {804, "cudaErrorCompatNotSupportedOnDevice", "forward compatibility is not supported here", ERROR_DRIVER},
    {900, "cudaErrorStreamCaptureUnsupported", "the call is not allowed during stream capture", ERROR_CAPTURE},
    {901, "cudaErrorStreamCaptureInvalidated", "an earlier error spoiled the stream capture", ERROR_CAPTURE},
    {906, "cudaErrorStreamCaptureImplicit", "the legacy stream was used during capture", ERROR_CAPTURE},
    {911, "cudaErrorExternalDevice", "an external device failed", ERROR_HARDWARE},
    {999, "cudaErrorUnknown", "an unknown error", ERROR_OTHER},
    {0},
};

static const struct error_code cublas_codes[] = {
    {1, "CUBLAS_STATUS_NOT_INITIALIZED", "cuBLAS could not be initialised", ERROR_OTHER},
    {3, "CUBLAS_STATUS_ALLOC_FAILED", "cuBLAS could not allocate", ERROR_LIBRARY_MEMORY},
    {7, "CUBLAS_STATUS_INVALID_VALUE", "an invalid argument", ERROR_OTHER},
    {8, "CUBLAS_STATUS_ARCH_MISMATCH", "this card lacks a needed feature", ERROR_ARCHITECTURE},
    {13, "CUBLAS_STATUS_EXECUTION_FAILED", "a cuBLAS kernel failed to run", ERROR_OTHER},
    {14, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal error", ERROR_OTHER},
    {15, "CUBLAS_STATUS_NOT_SUPPORTED", "the operation is not supported", ERROR_OTHER},
    {0},
};

/* cuDNN 9's numbers. Earlier ones are all below 1000. */
static const struct error_code cudnn_codes[] = {
    {1001, "CUDNN_STATUS_NOT_INITIALIZED", "cuDNN could not be initialised", ERROR_OTHER},
    {1002, "CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH", "cuDNN's libraries are of different versions", ERROR_OTHER},
    {2000, "CUDNN_STATUS_BAD_PARAM", "an invalid argument", ERROR_OTHER},
    {3000, "CUDNN_STATUS_NOT_SUPPORTED", "the operation is not supported", ERROR_OTHER},
    {3007, "CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH", "this card is not supported", ERROR_ARCHITECTURE},
    {4000, "CUDNN_STATUS_INTERNAL_ERROR", "an internal error", ERROR_OTHER},
    {4004, "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "cuDNN could not allocate", ERROR_LIBRARY_MEMORY},
    {5000, "CUDNN_STATUS_EXECUTION_FAILED", "a cuDNN kernel failed to run", ERROR_OTHER},
    {0},
};

static const struct error_code nccl_codes[] = {
    {1, "ncclUnhandledCudaError", "a CUDA call inside NCCL failed", ERROR_OTHER},
    {2, "ncclSystemError", "a system call inside NCCL failed", ERROR_OTHER},
    {3, "ncclInternalError", "an internal error", ERROR_OTHER},
    {4, "ncclInvalidArgument", "an invalid argument", ERROR_OTHER},
    {5, "ncclInvalidUsage", "invalid usage, such as two ranks on one GPU", ERROR_OTHER},
    {6, "ncclRemoteError", "another rank exited, or the network failed", ERROR_OTHER},
    {7, "ncclInProgress", "still in progress", ERROR_OTHER},
    {0},
};

const struct error_code *describe_error(const char *call, uint32_t code) {
    static const struct error_code unknown = {.meaning = "an error that vramtrace has no name for"};
    const struct error_code *entry = starts_with(call, "cublas")  ? cublas_codes
                                     : starts_with(call, "cudnn") ? cudnn_codes
                                     : starts_with(call, "nccl")  ? nccl_codes
                                                                  : cuda_codes;
    while (entry->name && entry->code != code) entry++;
    return entry->name ? entry : &unknown;
}

bool is_sticky(const char *call, uint32_t code) {
    enum error_kind kind = describe_error(call, code)->kind;
    return kind == ERROR_IN_KERNEL || kind == ERROR_ASSERT || kind == ERROR_HARDWARE;
}
