// One time step of an LSTM. A thread for each (stream, unit); `gates` is (stream, f i g o, unit).

// Replaces the gates' sums by their values, which the backward pass needs.
KERNEL lstm_cell(int count, float* gates, const float* bias, int units, const float* old_c, float* c, float* h) {
    const unsigned index = thread_index();
    if (index >= count) return;
    const int unit = index % units;
    float* own = gates + index / units * 4 * units + unit;
    for (int gate = 0; gate < 4; gate++) {
        own[gate * units] = activate(gate == 2 ? TANH : LOGISTIC, own[gate * units] + bias[gate * units + unit]);
    }
    const float f = own[0], i = own[units], g = own[2 * units], o = own[3 * units];
    c[index] = f * old_c[index] + i * g;
    h[index] = o * tanhf(c[index]);
}

// Replaces the gates' values by the gradients of their sums. dh and dc come from the next step, and dc goes on.
KERNEL lstm_cell_gradient(int count, float* gates, int units, const float* old_c, const float* c, const float* dy,
                          const float* dh, float* dc) {
    const unsigned index = thread_index();
    if (index >= count) return;
    float* own = gates + index / units * 4 * units + index % units;
    const float f = own[0], i = own[units], g = own[2 * units], o = own[3 * units];
    const float squashed = tanhf(c[index]), d_output = dy[index] + dh[index];
    const float d_cell = dc[index] + d_output * o * (1 - squashed * squashed);
    own[0] = d_cell * old_c[index] * f * (1 - f);
    own[units] = d_cell * g * i * (1 - i);
    own[2 * units] = d_cell * i * (1 - g * g);
    own[3 * units] = d_output * squashed * o * (1 - o);
    dc[index] = d_cell * f;
}
