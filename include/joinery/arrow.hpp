// Arrow's C data and C stream interfaces, as the keys of a join and as its result. It needs no Arrow library.
#pragma once

#include <joinery/arrow/batches.hpp>
#include <joinery/arrow/keys.hpp>
#include <joinery/arrow/output.hpp>
#include <joinery/join.hpp>
