ARG BASE=python:3.14-slim

FROM $BASE AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/crisis-alert \
    && /opt/crisis-alert/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM $BASE
RUN useradd --create-home --uid 10001 crisis
COPY --from=build /opt/crisis-alert /opt/crisis-alert
ENV PATH=/opt/crisis-alert/bin:$PATH PYTHONUNBUFFERED=1 ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1
USER 10001
WORKDIR /home/crisis
# Made here, so that a volume mounted on it belongs to the user.
RUN mkdir .cache
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=8)"]
ENTRYPOINT ["crisis-alert"]
CMD ["serve", "--host", "0.0.0.0"]
