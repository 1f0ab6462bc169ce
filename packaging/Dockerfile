# From the top of a checkout: docker build -f packaging/Dockerfile -t reprise .
# Base your job's image on the result. Docker's default profile allows all that Reprise needs.
FROM debian:12 AS build
COPY --from=mambaorg/micromamba /bin/micromamba /usr/local/bin/
COPY . /reprise
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && /reprise/packaging/install-toolchain /opt/toolchain
ENV PATH=/opt/toolchain/bin:$PATH
RUN /reprise/dev package && mv /reprise/build/reprise_*.deb /reprise.deb

FROM debian:12
COPY --from=build /reprise.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends age /tmp/reprise.deb && rm -r /tmp/reprise.deb /var/lib/apt/lists
