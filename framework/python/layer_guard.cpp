// The check is in C++ because its thirty or so lookups would cost more in Python than a small norm.
#include "framework/python/layer_guard.h"

namespace py = pybind11;

namespace jumar {
namespace {

// These are the fields of jumar._swap.assumptions.Guard.
enum GuardField {
  kBindings,
  kClassAttributes,
  kSettings,
  kTensorNames,
  kTables,
  kMissing,
  kFields
};

PyObject* At(PyObject* tuple, Py_ssize_t index) { return PyTuple_GET_ITEM(tuple, index); }

template <class Predicate>
bool AllOf(PyObject* tuple, Predicate holds) {
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(tuple); ++k) {
    if (!holds(At(tuple, k))) return false;
  }
  return true;
}

// Returns a borrowed reference to what `name` is bound to, or null. No descriptor runs.
PyObject* BoundIn(PyObject* owner, PyObject* name) {
  if (PyDict_Check(owner)) return PyDict_GetItem(owner, name);
  if (PyType_Check(owner)) return _PyType_Lookup(reinterpret_cast<PyTypeObject*>(owner), name);
  if (PyCell_Check(owner)) return PyCell_GET(owner);
  if (!PyFunction_Check(owner)) return nullptr;
  // An empty name asks for a function's code, and any other for its defaults.
  return PyUnicode_GET_LENGTH(name) ? PyFunction_GET_DEFAULTS(owner) : PyFunction_GET_CODE(owner);
}

py::object ItemOf(PyObject* table, PyObject* name) {
  if (PyDict_CheckExact(table) || PyODict_CheckExact(table)) {
    return py::reinterpret_borrow<py::object>(PyDict_GetItem(table, name));
  }
  // Other tables go through __getitem__, where DeepSpeed gathers a partitioned parameter.
  const py::handle mapping(table);
  return mapping.contains(py::handle(name)) ? py::object(mapping[name]) : py::object();
}

// A layer keeps an attribute in its __dict__, or in one of the tables that are there.
py::object AttributeOf(PyObject* attributes, PyObject* tables, PyObject* name) {
  py::object value = py::reinterpret_borrow<py::object>(PyDict_GetItem(attributes, name));
  for (Py_ssize_t k = 0; !value && k < PyTuple_GET_SIZE(tables); ++k) {
    const auto table =
        py::reinterpret_borrow<py::object>(PyDict_GetItem(attributes, At(tables, k)));
    if (table) value = ItemOf(table.ptr(), name);
  }
  return value;
}

// The types must match too, because a tensor or a bool can equal a float.
bool IsSame(PyObject* value, PyObject* expected) {
  if (value == expected) return true;
  if (Py_TYPE(value) != Py_TYPE(expected)) return false;
  const int equal = PyObject_RichCompareBool(value, expected, Py_EQ);
  if (equal < 0 && !PyErr_ExceptionMatches(PyExc_Exception)) throw py::error_already_set();
  if (equal < 0) PyErr_Clear();  // A list may now hold tensors, which have no truth value.
  return equal > 0;
}

}  // namespace

py::object CheckGuard(const py::tuple& guard, py::handle layer) {
  if (guard.size() != kFields) throw py::type_error("expected a Guard");
  PyObject* const missing = At(guard.ptr(), kMissing);
  PyObject* const tables = At(guard.ptr(), kTables);
  const auto is_bound = [&](PyObject* owner, PyObject* name, PyObject* expected) {
    PyObject* value = BoundIn(owner, name);
    return (value ? value : missing) == expected;
  };
  const auto attributes =
      py::reinterpret_steal<py::object>(PyObject_GenericGetDict(layer.ptr(), nullptr));
  if (!attributes) throw py::error_already_set();

  const auto binding_holds = [&](PyObject* binding) {
    return is_bound(At(binding, 0), At(binding, 1), At(binding, 2));
  };
  const auto class_attribute_holds = [&](PyObject* pair) {
    return is_bound(reinterpret_cast<PyObject*>(Py_TYPE(layer.ptr())), At(pair, 0), At(pair, 1));
  };
  const auto setting_holds = [&](PyObject* pair) {
    const py::object held = AttributeOf(attributes.ptr(), tables, At(pair, 0));
    PyObject* value = held ? held.ptr() : missing;
    // Equal layers share a guard, so a layer's own method is compared by its function.
    if (PyMethod_Check(value) && PyMethod_GET_SELF(value) == layer.ptr()) {
      value = PyMethod_GET_FUNCTION(value);
    }
    return IsSame(value, At(pair, 1));
  };
  if (!AllOf(At(guard.ptr(), kBindings), binding_holds) ||
      !AllOf(At(guard.ptr(), kClassAttributes), class_attribute_holds) ||
      !AllOf(At(guard.ptr(), kSettings), setting_holds)) {
    return py::none();
  }

  PyObject* const names = At(guard.ptr(), kTensorNames);
  py::tuple tensors(PyTuple_GET_SIZE(names));
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(names); ++k) {
    const bool is_wanted = At(names, k) != Py_None;
    py::object tensor =
        is_wanted ? AttributeOf(attributes.ptr(), tables, At(names, k)) : py::none();
    if (is_wanted && (!tensor || tensor.is_none())) return py::none();
    PyTuple_SET_ITEM(tensors.ptr(), k, tensor.release().ptr());
  }
  return std::move(tensors);
}

}  // namespace jumar
