// Streams that can be captured, and the part of cuBLAS that pydn calls.

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <vector>

using Graph = std::vector<std::function<void()>>;

static thread_local std::map<void*, Graph*> capturing;

extern "C" void enqueue(void* stream, std::function<void()> work) {
    if (capturing.count(stream)) capturing[stream]->push_back(work);
    else work();
}

extern "C" void enqueue_callback(void* stream, void (*work)()) { enqueue(stream, work); }
extern "C" void begin_capture(void* stream) { capturing[stream] = new Graph; }
extern "C" Graph* end_capture(void* stream) { return capturing.extract(stream).mapped(); }

extern "C" void launch_graph(Graph* graph) {
    for (auto& work : *graph) work();
}

enum { SUCCESS = 0, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum { R_32F = 0, R_16F = 2 };
enum { COMPUTE_32F = 68, COMPUTE_32F_FAST_TF32 = 77, GEMM_DEFAULT = -1 };

struct Handle {
    void *stream, *workspace;
};

extern "C" int cublasCreate_v2(Handle** handle) { return *handle = new Handle(), SUCCESS; }
extern "C" int cublasDestroy_v2(Handle* handle) { return delete handle, SUCCESS; }
extern "C" int cublasSetStream_v2(Handle* handle, void* stream) { return *handle = {stream, nullptr}, SUCCESS; }

extern "C" int cublasSetWorkspace_v2(Handle* handle, void* workspace, size_t) {
    return handle->workspace = workspace, SUCCESS;
}

// TF32 keeps 10 bits of the fraction.
static float to_tf32(float x) {
    unsigned bits;
    std::memcpy(&bits, &x, 4);
    if (x == x) bits = (bits + 0x1000) & ~0x1fffu;
    std::memcpy(&x, &bits, 4);
    return x;
}

// op(matrix) as dense columns of floats.
static std::vector<float> columns(const void* matrix, int type, bool rounds, long long start, int lead, bool turned,
                                  int height, int width) {
    std::vector<float> values((size_t)height * width);
    for (long long j = 0; j < width; j++) {
        for (long long i = 0; i < height; i++) {
            const long long at = start + (turned ? j + i * lead : i + j * lead);
            const float value = type == R_16F ? (float)((const _Float16*)matrix)[at] : ((const float*)matrix)[at];
            values[i + j * height] = rounds ? to_tf32(value) : value;
        }
    }
    return values;
}

extern "C" int cublasGemmStridedBatchedEx(Handle* handle, int transa, int transb, int m, int n, int k,
                                          const void* alpha, const void* A, int Atype, int lda, long long strideA,
                                          const void* B, int Btype, int ldb, long long strideB, const void* beta,
                                          void* C, int Ctype, int ldc, long long strideC, int batchCount,
                                          int computeType, int algo) {
    if (std::min({m, n, k, batchCount}) < 1 || (transa | transb) & ~1) return INVALID_VALUE;
    if (lda < (transa ? k : m) || ldb < (transb ? n : k) || ldc < m) return INVALID_VALUE;
    const bool tf32 = computeType == COMPUTE_32F_FAST_TF32 && Atype == R_32F;
    if (Atype != Btype || (Atype != R_32F && Atype != R_16F) || Ctype != R_32F) return NOT_SUPPORTED;
    if ((computeType != COMPUTE_32F && !tf32) || algo != GEMM_DEFAULT || !handle->workspace) return NOT_SUPPORTED;

    const float gain = *(const float*)alpha, kept = *(const float*)beta;
    enqueue(handle->stream, [=] {
        std::vector<float> sums(m);
        for (int batch = 0; batch < batchCount; batch++) {
            const auto a = columns(A, Atype, tf32, batch * strideA, lda, transa, m, k);
            const auto b = columns(B, Btype, tf32, batch * strideB, ldb, transb, k, n);
            for (long long j = 0; j < n; j++) {
                std::fill(sums.begin(), sums.end(), 0.f);
                for (long long l = 0; l < k; l++) {
                    for (int i = 0; i < m; i++) sums[i] += a[i + l * m] * b[l + j * k];
                }
                float* c = (float*)C + batch * strideC + j * ldc;
                for (int i = 0; i < m; i++) c[i] = gain * sums[i] + (kept ? kept * c[i] : 0);
            }
        }
    });
    return SUCCESS;
}
