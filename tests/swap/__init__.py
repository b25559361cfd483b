"""`jumar.swap`, in torch and MindSpore."""
