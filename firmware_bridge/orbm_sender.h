/* Sends sensor values to `edge-orbm bridge serial`. C99, one file, no heap and no buffer.
 * SPDX-License-Identifier: Apache-2.0
 *
 *     static void put(void *uart, uint8_t byte) { ... write one byte, waiting if need be ... }
 *     static orbm_sender sender = {put, NULL, 0};
 *
 *     float values[] = {rpm, egt, oil_p};    // in the layout's order; NAN for a failed reading
 *     orbm_send(&sender, millis(), values, 3);
 *
 * A frame is little-endian: version (1 byte), sequence number (4), milliseconds (4), a float32 for
 * each value, and the CRC-32 of all that (4, as zlib's). SLIP (RFC 1055) marks its ends.
 */
#ifndef ORBM_SENDER_H
#define ORBM_SENDER_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef char orbm_float_has_32_bits[sizeof(float) == sizeof(uint32_t) ? 1 : -1];

typedef struct {
    void (*put)(void *context, uint8_t byte);
    void *context;
    uint32_t sequence; /* of the next frame; start at 0 */
} orbm_sender;

enum { ORBM_VERSION = 1, ORBM_END = 0xC0, ORBM_ESCAPE = 0xDB };

/* Sends the low `size` bytes of `value`, and returns `crc` with them added. */
static inline uint32_t orbm_put(const orbm_sender *sender, uint32_t crc, uint32_t value, int size)
{
    for (; size > 0; size--, value >>= 8) {
        uint8_t byte = (uint8_t)value;
        crc ^= byte;
        for (int bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ ((crc & 1) ? UINT32_C(0xEDB88320) : 0);
        }
        if (byte == ORBM_END || byte == ORBM_ESCAPE) {
            sender->put(sender->context, ORBM_ESCAPE);
            byte = byte == ORBM_END ? 0xDC : 0xDD;
        }
        sender->put(sender->context, byte);
    }
    return crc;
}

/* Sends one row. `milliseconds` is when it was measured, on any clock that counts up; it may wrap. */
static inline void orbm_send(orbm_sender *sender, uint32_t milliseconds, const float *values,
                             size_t count)
{
    uint32_t crc = UINT32_MAX;
    sender->put(sender->context, ORBM_END); /* cuts off any noise since the last frame */
    crc = orbm_put(sender, crc, ORBM_VERSION, 1);
    crc = orbm_put(sender, crc, sender->sequence++, 4);
    crc = orbm_put(sender, crc, milliseconds, 4);
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        crc = orbm_put(sender, crc, bits, 4);
    }
    orbm_put(sender, crc, ~crc, 4);
    sender->put(sender->context, ORBM_END);
}

#endif
