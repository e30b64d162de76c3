// The two ends of a detector: a frame's bytes come in, and the few predictions that may be objects go out.

// Bilinear. A thread for each value of y. `lines` has (before, after, weight) for each row of y, then each column.
KERNEL interpolate(int count, const unsigned char* image, int width, const float* lines, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    const float *row = lines + 3 * at.y, *column = lines + 3 * (y.height + at.x);
    float sides[2];
    for (int side = 0; side < 2; side++) {
        const unsigned char* first = image + (int)column[side] * y.channels + at.channel;
        const long long line = (long long)width * y.channels;
        const float top = first[(int)row[0] * line], bottom = first[(int)row[1] * line];
        sides[side] = top + row[2] * (bottom - top);
    }
    y[at] = (sides[0] + column[2] * (sides[1] - sides[0])) / 255;
}

// A yolo head's activation. A thread for each value of y.
KERNEL blend(int count, Tensor x, const float* a, const float* b, const float* c, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    y[at] = a[at.channel] * logistic(x[at]) + b[at.channel] * x[at] + c[at.channel];
}

// A thread for each prediction of `depth` values. Those that pass are appended to `slots` and `chosen`, in any order.
KERNEL screen(int count, Tensor x, int depth, int column, Activation activation, float least, int* total, int* slots,
              float* chosen) {
    const unsigned slot = thread_index();
    if (slot >= count) return;
    const int anchors = x.channels / depth;
    const float* prediction = &x(slot / anchors, slot % anchors * depth);
    if (!(activate(activation, prediction[column]) > least)) return;
    const int position = atomicAdd(total, 1);
    slots[position] = slot;
    for (int i = 0; i < depth; i++) chosen[position * depth + i] = prediction[i];
}
