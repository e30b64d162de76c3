// What all kernels share. The .cu files are appended to this one, and compiled as one module.
//
// A kernel runs `count` threads that never talk to each other: no shared memory, no barriers. So the same source,
// built for the host and run one thread at a time, computes the same values, which is how the tests check it.
// Neighbouring threads take neighbouring channels, so their loads and stores coalesce.

#define KERNEL extern "C" __global__ void

__device__ inline unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

struct Place {
    int pixel, row, y, x, channel;
};

// Channels-last. It may be a range of the channels of a wider tensor: `stride` floats lie between pixels.
struct Tensor {
    float* data;
    int rows, height, width, channels, stride;

    __device__ int pixels() const { return rows * height * width; }

    __device__ bool has(int y, int x) const { return y >= 0 && y < height && x >= 0 && x < width; }

    __device__ int pixel(int row, int y, int x) const { return (row * height + y) * width + x; }

    __device__ float& operator()(int pixel, int channel) const { return data[(long long)pixel * stride + channel]; }

    __device__ float& operator()(int row, int y, int x, int channel) const {
        return (*this)(pixel(row, y, x), channel);
    }

    __device__ float& operator[](Place at) const { return (*this)(at.pixel, at.channel); }

    // Where value number `index` lies.
    __device__ Place place(int index) const {
        const int pixel = index / channels, line = pixel / width;
        return {pixel, line / height, line % height, pixel % width, index % channels};
    }
};

// How a window moves along one side of an image.
struct Axis {
    int size, stride, before, dilation;

    // The input coordinate that a tap sees from an output position.
    __device__ int seen(int position, int tap) const { return position * stride - before + tap * dilation; }

    // The output position from which a tap sees an input coordinate, or a negative number if there is none.
    __device__ int seeing(int coordinate, int tap) const {
        const int distance = coordinate + before - tap * dilation;
        return distance % stride == 0 ? distance / stride : -1;
    }

    // The first and the last of so many output positions whose window covers an input coordinate.
    __device__ int first_covering(int coordinate) const {
        const int distance = coordinate + before - (size - 1) * dilation;
        return distance > 0 ? (distance + stride - 1) / stride : 0;
    }

    __device__ int last_covering(int coordinate, int positions) const {
        const int position = (coordinate + before) / stride;
        return position < positions ? position : positions - 1;
    }
};

struct Window {
    Axis y, x;

    __device__ int area() const { return y.size * x.size; }
};

// In the order of ACTIVATIONS in launcher.py.
enum Activation { LINEAR, RELU, RELU6, LEAKY, LOGISTIC, TANH, SWISH, MISH };

// Unlike fmaxf, it hands a NaN on, so that a network that has diverged is noticed.
__device__ inline float larger(float a, float b) { return a > b || a != a ? a : b; }

__device__ inline float logistic(float x) { return 1 / (1 + expf(-x)); }

// tanh(ln(1 + e^x)), with one exponential.
__device__ inline float tanh_softplus(float x) {
    const float e = expf(fminf(x, 20)), n = e * (e + 2);
    return n / (n + 2);
}

__device__ inline float activate(Activation activation, float x) {
    switch (activation) {
        case RELU: return x < 0 ? 0 : x;
        case RELU6: return x < 0 ? 0 : x > 6 ? 6 : x;
        case LEAKY: return x < 0 ? 0.1f * x : x;
        case LOGISTIC: return logistic(x);
        case TANH: return tanhf(x);
        case SWISH: return x * logistic(x);
        case MISH: return x * tanh_softplus(x);
        default: return x;
    }
}

__device__ inline float slope(Activation activation, float x) {
    switch (activation) {
        case RELU: return x > 0;
        case RELU6: return x > 0 && x < 6;
        case LEAKY: return x > 0 ? 1 : 0.1f;
        case LOGISTIC: return logistic(x) * logistic(-x);
        case TANH: return 1 - tanhf(x) * tanhf(x);
        case SWISH: return logistic(x) * (1 + x * logistic(-x));
        case MISH: {
            const float t = tanh_softplus(x);
            return t + x * (1 - t * t) * logistic(x);
        }
        default: return 1;
    }
}

#ifdef __CUDACC__
// The bits of the nearest float16. With this one instruction, no header of the CUDA toolkit is needed.
__device__ inline unsigned short half_bits(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
#endif
