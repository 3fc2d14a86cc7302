/* Scores flight.bin on QEMU's mps2-an386, and writes each row's result to results.bin. */
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "c172.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK REGISTER(0xE000E018)
#define INSTRUCTIONS_A_TICK 40 /* 25 MHz, at the 1 ns an instruction of -icount shift=0 */
#define PAINT 0xA5C3E187u
#define PAINTED_WORDS 4096

extern void _start(void);

static void reset(void) {
    CPACR |= 0xFu << 20; /* turn the FPU on */
    __asm volatile("dsb; isb");
    _start();
}

static void fault(void) { _exit(99); }

__attribute__((section(".vectors"), used))
static void (*const vectors[])(void) = {(void (*)(void))0x20400000, reset, fault, fault};

static c172_state state;
static c172_result result;
static float row[C172_CHANNELS];

int main(void) {
    FILE *in = fopen("flight.bin", "rb"), *out = fopen("results.bin", "wb");
    volatile uint32_t *stack;
    __asm volatile("mov %0, sp" : "=r"(stack));
    SYSTICK_RELOAD = 0xFFFFFF, SYSTICK = 0, SYSTICK_CONTROL = 5;
    c172_reset(&state);
    while (fread(row, sizeof row, 1, in)) {
        int32_t depth = PAINTED_WORDS;
        for (int32_t word = 1; word <= depth; word++) stack[-word] = PAINT;
        uint32_t before = SYSTICK;
        c172_step(&state, row, &result);
        uint32_t instructions = ((before - SYSTICK) & 0xFFFFFF) * INSTRUCTIONS_A_TICK;
        while (stack[-depth] == PAINT) depth--;
        uint32_t ram = 4 * depth + sizeof state + sizeof result + sizeof row;
        float line[] = {result.score, result.alarm, result.top_channel, instructions, ram};
        fwrite(line, sizeof line, 1, out);
    }
    return fclose(out);
}
