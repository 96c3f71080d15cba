# Stands in for prom/prometheus where no registry can be reached: Debian's build, with that image's entrypoint and user.
ARG BASE=debian:trixie
FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends prometheus && apt-get clean
USER 65534
WORKDIR /prometheus
ENTRYPOINT ["/bin/prometheus"]
CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
