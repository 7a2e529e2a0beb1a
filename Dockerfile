# One image for GPU and CPU: torch's wheel brings its own CUDA libraries, and the host gives the driver.
FROM python:3.12-slim

RUN useradd --create-home --uid 1000 studio && install -d -o studio -g studio /data
WORKDIR /app

COPY requirements.txt .
ARG EXTRA
RUN pip install --no-cache-dir -r requirements.txt $EXTRA

COPY app.py LICENSE ./
COPY blora_core blora_core
COPY ui ui
COPY assets assets

USER 1000
ENV BLORA_HOME=/data/library HF_HOME=/data/models GRADIO_SERVER_NAME=0.0.0.0 PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 7860
HEALTHCHECK --start-period=30s \
  CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:7860/', timeout=20)"]
CMD ["python", "app.py"]
