# The code track's sandbox. Nothing is copied in: FloodGate and its tasks would give away the future.
FROM python:3.12-slim-bookworm
RUN pip install --no-cache-dir --only-binary :all: numpy==2.4.6 scipy==1.17.1 highspy==1.16.1
ENV OPENBLAS_NUM_THREADS=1
WORKDIR /work
