// Convolution of signs. A word holds those of 32 channels of one pixel: 1 for a positive value.

__device__ inline int words_for(int channels) { return (channels + 31) / 32; }

// A thread for each word.
KERNEL pack_signs(int count, Tensor x, unsigned* words) {
    const unsigned index = thread_index();
    if (index >= count) return;
    const int pixel = index / words_for(x.channels), first = index % words_for(x.channels) * 32;
    unsigned word = 0;
    for (int bit = 0; bit < 32 && first + bit < x.channels; bit++) {
        word |= (unsigned)(x(pixel, first + bit) > 0) << bit;
    }
    words[index] = word;
}

// A thread for each value of y. Weights are (tap, word, filter), and x only gives the shape of `signs`.
// Of n products of signs, those that differ count -1, so their sum is n - 2 popcount(a XOR b).
KERNEL xnor(int count, Tensor x, const unsigned* signs, const unsigned* weights, Window window, float border,
            Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    const int words = words_for(x.channels);
    const unsigned* weight = weights + at.channel;
    float sum = 0;
    for (int i = 0; i < window.y.size; i++) {
        for (int j = 0; j < window.x.size; j++) {
            const int down = window.y.seen(at.y, i), across = window.x.seen(at.x, j);
            const bool inside = x.has(down, across);
            int differing = 0;
            for (int word = 0; word < words; word++, weight += y.channels) {
                differing += __popc(*weight ^ (inside ? signs[x.pixel(at.row, down, across) * words + word] : 0));
            }
            // The padding was read as -1 in every channel.
            sum += (inside ? 1 : -border) * (x.channels - 2 * differing);
        }
    }
    y[at] = sum;
}
