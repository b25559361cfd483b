// The route from an eager torch call straight to a kernel.
//
// On small tensors, torch's dispatcher or a few lines of Python would cost more than the
// arithmetic. This takes only the plain case, and returns None for the general route to take any
// other, bad arguments included. It knows torch through the callables that it is given.
#include "framework/torch_shortcut.h"

#include "framework/python_kernel.h"

namespace py = pybind11;

namespace jumar {
namespace {

constexpr unsigned kResultOnly = 1, kAllOutputs = 0xff;
constexpr int kMaxArguments = 16;

// The fields of jumar._native.Bound.
constexpr int kForwardField = 2, kBackwardField = 3;

bool Truth(const py::object& value) {
  const int truth = PyObject_IsTrue(value.ptr());
  if (truth < 0) throw py::error_already_set();
  return truth;
}

// Appends a tuple's items to `arguments`, and returns the new count.
size_t Append(PyObject** arguments, size_t count, PyObject* tuple) {
  Require(PyTuple_Check(tuple) && count + PyTuple_GET_SIZE(tuple) <= kMaxArguments, "bad tuple");
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(tuple); ++k) {
    arguments[count++] = PyTuple_GET_ITEM(tuple, k);
  }
  return count;
}

class Shortcut {
 public:
  explicit Shortcut(const py::object& hooks)
      : library_(hooks.attr("adapter")),
        choice_(hooks.attr("choice")),
        bind_(hooks.attr("bind")),
        link_(hooks.attr("link")),
        run_on_device_(hooks.attr("run_on_device")),
        is_grad_enabled_(hooks.attr("is_grad_enabled")) {
    for (const py::handle watcher : hooks.attr("watchers")) {
      watchers_.push_back(py::reinterpret_borrow<py::object>(watcher));
    }
    for (const py::handle flag : hooks.attr("flags")) {
      const py::tuple fields = py::reinterpret_borrow<py::tuple>(flag);
      flags_.push_back({fields[0], fields[1], fields[2]});
    }
  }

  // (operator, tensors, attributes) -> the result
  py::object Forward(PyObject* const* args) const {
    const py::object backend = Checked(PyObject_GetAttr(choice_.ptr(), name_.ptr()));
    if (Is(backend, "reference") || IsWatched()) return py::none();

    PyObject* arguments[kMaxArguments] = {args[0]};
    const py::object bound = Checked(
        PyObject_Vectorcall(bind_.ptr(), arguments, Append(arguments, 1, args[2]), nullptr));
    PyObject** tensors = arguments + 1;
    const size_t count = Append(arguments, 1, args[1]) - 1;
    const bool tracked = IsGradEnabled() && AnyRequiresGrad(tensors, count);
    Kernel::Outputs outputs;
    const unsigned wanted = tracked ? kAllOutputs : kResultOnly;
    if (!Run(bound, kForwardField, tensors, count, wanted, backend, outputs)) return py::none();
    if (!tracked) return std::move(outputs[0]);
    const py::tuple call =
        py::make_tuple(bound, backend, KernelOf(bound, kForwardField).AsTuple(outputs));
    arguments[0] = call.ptr();
    return Checked(PyObject_Vectorcall(link_.ptr(), arguments, 1 + count, nullptr));
  }

  // (bound, backend, dy, saved tensors, needs_input_grad) -> the gradients of `link`'s arguments
  py::object Backward(PyObject* const* args) const {
    if (IsGradEnabled() || IsWatched()) return py::none();
    PyObject* arguments[kMaxArguments];
    unsigned wanted = 0;
    for (size_t k = Append(arguments, 0, args[4]); k-- > 1;) {
      wanted = wanted << 1 | (arguments[k] == Py_True);
    }
    arguments[0] = args[2];
    const size_t count = Append(arguments, 1, args[3]);
    Kernel::Outputs outputs;
    if (!Run(args[0], kBackwardField, arguments, count, wanted, args[1], outputs))
      return py::none();
    return KernelOf(args[0], kBackwardField).AsTuple(outputs, 1);
  }

 private:
  struct Flag {
    py::object variables;
    py::object name;
    py::object usual_value;
  };

  static bool Is(py::handle name, const char* text) {
    return PyUnicode_CompareWithASCIIString(name.ptr(), text) == 0;
  }

  static const Kernel& KernelOf(py::handle bound, int field) {
    return py::handle(PyTuple_GET_ITEM(bound.ptr(), field)).cast<const Kernel&>();
  }

  // On the host if the tensors are there, or else on their device if it has kernels.
  bool Run(py::handle bound, int field, PyObject* const* inputs, size_t count, unsigned wanted,
           py::handle backend, Kernel::Outputs& outputs) const {
    if (KernelOf(bound, field).Run(library_, inputs, count, wanted, Is(backend, "sim"), outputs)) {
      return true;
    }
    py::tuple tensors(count);
    for (size_t k = 0; k < count; ++k) {
      if (!library_.Owns(inputs[k]) && (inputs[k] != Py_None || k == 0)) return false;
      tensors[k] = py::handle(inputs[k]);
    }
    const py::object results = run_on_device_(bound, field == kBackwardField, tensors, wanted);
    if (results.is_none()) return false;
    size_t index = 0;
    for (const py::handle result : results)
      outputs.at(index++) = py::reinterpret_borrow<py::object>(result);
    return true;
  }

  bool IsWatched() const {
    for (const py::object& watcher : watchers_) {
      if (Truth(Checked(PyObject_CallNoArgs(watcher.ptr())))) return true;
    }
    for (const Flag& flag : flags_) {
      if (PyDict_GetItem(flag.variables.ptr(), flag.name.ptr()) != flag.usual_value.ptr())
        return true;
    }
    return false;
  }

  bool IsGradEnabled() const { return Truth(Checked(PyObject_CallNoArgs(is_grad_enabled_.ptr()))); }

  bool AnyRequiresGrad(PyObject* const* tensors, size_t count) const {
    return std::any_of(tensors, tensors + count, [&](PyObject* tensor) {
      return library_.Owns(tensor) &&
             Truth(Checked(PyObject_GetAttr(tensor, requires_grad_.ptr())));
    });
  }

  ArrayLibrary library_;
  py::object choice_, bind_, link_, run_on_device_, is_grad_enabled_;
  std::vector<py::object> watchers_;
  std::vector<Flag> flags_;
  py::object name_ = Checked(PyUnicode_InternFromString("name"));
  py::object requires_grad_ = Checked(PyUnicode_InternFromString("requires_grad"));
};

// A plain C function, because pybind11's dispatch would be a tenth of a small call.
template <py::object (Shortcut::*kMethod)(PyObject* const*) const, Py_ssize_t kArguments>
PyObject* Entry(PyObject* capsule, PyObject* const* args, Py_ssize_t count) {
  try {
    Require(count == kArguments, "wrong number of arguments");
    const auto* shortcut = static_cast<const Shortcut*>(PyCapsule_GetPointer(capsule, nullptr));
    return (shortcut->*kMethod)(args).release().ptr();
  } catch (const InvalidCall&) {
    Py_RETURN_NONE;
  } catch (py::error_already_set& error) {
    if (error.matches(PyExc_TypeError) || error.matches(PyExc_ValueError)) Py_RETURN_NONE;
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

template <class Function>
PyMethodDef Method(const char* name, Function function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)), METH_FASTCALL,
          nullptr};
}

}  // namespace

py::tuple MakeTorchShortcut(const py::object& hooks) {
  static PyMethodDef forward = Method("forward", Entry<&Shortcut::Forward, 3>);
  static PyMethodDef backward = Method("backward", Entry<&Shortcut::Backward, 5>);
  const py::capsule owner(new Shortcut(hooks), [](void* it) { delete static_cast<Shortcut*>(it); });
  return py::make_tuple(Checked(PyCFunction_New(&forward, owner.ptr())),
                        Checked(PyCFunction_New(&backward, owner.ptr())));
}

}  // namespace jumar
