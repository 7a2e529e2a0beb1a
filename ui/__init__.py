"""The Gradio page. It holds no model: it asks a `Studio` for work, and shows what is in the library."""
