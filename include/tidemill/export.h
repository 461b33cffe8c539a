#pragma once

/* The shared library exports only what is marked TIDEMILL_API. A class that is nested in an exported one is
   exported with it, unless it is marked TIDEMILL_INTERNAL. */
#define TIDEMILL_API __attribute__((visibility("default")))
#define TIDEMILL_INTERNAL __attribute__((visibility("hidden")))
