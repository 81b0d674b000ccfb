// Everything for the GPU: the table, the join operator, and joins in one call.
#pragma once

#include <joinery/concepts.hpp>
#include <joinery/core/column_adaptors.hpp>
#include <joinery/core/columns.hpp>
#include <joinery/core/composite_column.hpp>
#include <joinery/core/runtime_columns.hpp>
#include <joinery/hash_policy.hpp>
#include <joinery/join/device_join.cuh>
#include <joinery/join/device_operator.cuh>
#include <joinery/rubberband/table.cuh>
