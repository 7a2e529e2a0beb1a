"""What `python app.py`, the container and a Hugging Face Space run."""

import os
import sys

from blora_core.__main__ import main

if __name__ == "__main__":
    host = os.getenv("GRADIO_SERVER_NAME", "0.0.0.0" if os.getenv("SPACE_ID") else "127.0.0.1")
    main(["serve", "--host", host, "--port", os.getenv("GRADIO_SERVER_PORT", "7860"), *sys.argv[1:]])
