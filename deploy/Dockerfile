# From the repository's root: docker build --file deploy/Dockerfile --tag porthole .

FROM node:22-trixie-slim AS node

FROM rust:1.95-trixie AS build
COPY --from=node /usr/local /opt/node
ENV PATH=/opt/node/bin:$PATH
RUN rustup target add wasm32-unknown-unknown x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
WORKDIR /src
COPY . .
# The gateway's build script builds the page and the keepers, which go inside the binary.
RUN cargo build --locked --release --package porthole \
    && sh deploy/rootfs.sh target/release/porthole /rootfs

# `cargo xtask dist` reads this stage, and makes the same image with no container engine.
FROM scratch
COPY --from=build /rootfs /
LABEL org.opencontainers.image.title=porthole
LABEL org.opencontainers.image.licenses=Apache-2.0
# A number, so that a kubelet can tell that it is not root.
USER 65532:65532
ENV PORTHOLE_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["/porthole"]
CMD ["serve"]
