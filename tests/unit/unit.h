#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define assert_near(actual, expected)                                                              \
    assert_true(fabs((actual) - (expected)) < 1e-9 * (1 + fabs((double)(expected))))
