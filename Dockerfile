FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir '/src[server]' && rm -r /src

# A Hugging Face Space runs its container as user 1000.
RUN useradd --create-home --uid 1000 floodgate
USER floodgate
WORKDIR /home/floodgate

# A Space looks for port 7860, and OpenEnv's Docker providers for 8000.
EXPOSE 7860 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:7860/health')"]
ENTRYPOINT ["floodgate", "serve", "--host", "0.0.0.0", "--port", "7860", "--port", "8000"]
