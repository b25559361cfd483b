// torch.compile cannot trace a context variable, but it reads and guards an attribute that is
// written in C. That also costs no more than a thread-local one.
#include "framework/python/choice.h"

#include "framework/python/array_library.h"

namespace py = pybind11;

namespace jumar {
namespace {

// It holds a tuple of the open blocks, outermost first. A block is a list of its back end's name,
// or is empty if it has ended. The first block is the default, and never ends.
PyObject* blocks_variable = nullptr;

PyObject* ChosenName(PyObject*, void*) {
  PyObject* blocks;
  if (PyContextVar_Get(blocks_variable, nullptr, &blocks) != 0) return nullptr;
  Py_ssize_t innermost = PyTuple_GET_SIZE(blocks) - 1;
  while (PyList_GET_SIZE(PyTuple_GET_ITEM(blocks, innermost)) == 0) --innermost;
  PyObject* name = Py_NewRef(PyList_GET_ITEM(PyTuple_GET_ITEM(blocks, innermost), 0));
  Py_DECREF(blocks);
  return name;
}

py::object MakeChoice(py::object variable) {
  static PyGetSetDef attributes[] = {{"name", ChosenName, nullptr, nullptr, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_getset, attributes}, {}};
  static PyType_Spec spec = {"jumar._core.Choice", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};
  blocks_variable = variable.release().ptr();
  return Checked(PyType_FromSpec(&spec))();
}

// This is in C++ because Python has no way to ask for another thread's context.
py::object CopyContextOf(unsigned long thread) {
  PyThreadState* state = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
  while (state && state->thread_id != thread) state = PyThreadState_Next(state);
  return Checked(state && state->context ? PyContext_Copy(state->context) : PyContext_New());
}

}  // namespace

void DefineChoice(py::module_& module) {
  module.def("make_choice", MakeChoice);
  module.def("copy_context_of", CopyContextOf);
}

}  // namespace jumar
