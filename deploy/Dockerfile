# hadolint global ignore=DL3008
#
# From the repository's root:  docker build --file deploy/Dockerfile --target TARGET --tag carlad .
#
#   carla     the official CARLA image, plus carlad (the default)
#   ros2      the same CARLA on a ROS 2 image, plus carlad and carlad-ros
#   standin   carlad and its stand-in, which is not CARLA and needs no GPU
#
# For `carla` and `ros2`, --build-context maps=DIR unpacks the archives in DIR, such as AdditionalMaps.
# For `ros2`, --build-context interfaces=DIR adds the message packages in DIR, such as carla_msgs.

ARG CARLA_IMAGE=carlasim/carla:0.9.16
# Where that image keeps CARLA. Empty looks in /workspace and /home/carla, as the official ones need.
ARG CARLA_ROOT=""
ARG ROS_IMAGE=ros:jazzy-ros-core
ARG RUST_IMAGE=rust:1.95-bookworm
ARG STANDIN_IMAGE=busybox:1.37


FROM ${RUST_IMAGE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
# Static, as CARLA's images have an older glibc than any builder. Naming the target keeps the flag
# from procedural macros, which cannot be static.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    RUSTFLAGS='-C target-feature=+crt-static' \
    cargo build --locked --release --package carlad --target x86_64-unknown-linux-gnu \
    && install -D --strip target/x86_64-unknown-linux-gnu/release/carlad \
        /out/usr/local/bin/carlad
# A static glibc has `files` and `dns` built in. For any other source, such as the `compat` of
# Ubuntu 18.04, it would load the image's own module and abort.
RUN install -D --mode 644 LICENSE /out/usr/local/share/doc/carlad/LICENSE \
    && install /usr/bin/tini-static /out/usr/local/bin/tini \
    && mkdir /out/etc \
    && printf 'passwd: files\ngroup: files\nhosts: files dns\n' >/out/etc/nsswitch.conf


FROM ${STANDIN_IMAGE} AS standin
COPY --from=build /out /
ENV HOME=/tmp
USER 1000:1000
ENTRYPOINT ["tini", "--", "carlad"]
CMD ["serve"]


FROM ${CARLA_IMAGE} AS official


FROM scratch AS interfaces


FROM scratch AS maps


FROM ${ROS_IMAGE} AS ros
RUN apt-get update && apt-get install --yes --no-install-recommends \
        "ros-${ROS_DISTRO}-ackermann-msgs" "ros-${ROS_DISTRO}-derived-object-msgs" \
        "ros-${ROS_DISTRO}-tf2-msgs" \
    && rm -rf /var/lib/apt/lists/*


FROM ros AS build-ros
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN apt-get update && apt-get install --yes --no-install-recommends \
        g++ libclang-dev make python3-colcon-common-extensions \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /interfaces
COPY --from=interfaces / .
# hadolint ignore=SC1090,SC3046
RUN source "/opt/ros/${ROS_DISTRO}/setup.bash" \
    && colcon build --merge-install --install-base /opt/interfaces --cmake-args -DBUILD_TESTING=OFF
COPY --from=build /usr/local/cargo /usr/local/cargo
COPY --from=build /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:${PATH}
WORKDIR /src
COPY . .
# hadolint ignore=SC1091,SC3046
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,id=ros,target=/src/target \
    source /opt/interfaces/setup.bash \
    && IDL_PACKAGE_FILTER="$(cat ros/message_packages.txt)" \
    cargo build --locked --release --package carlad-ros \
    && install -D --strip target/release/carlad-ros /out/libexec/carlad-ros \
    && install -D deploy/ros-wrapper.sh /out/bin/carlad-ros


# Humble and Jazzy have no packages for the Ubuntu of CARLA's images, so CARLA moves instead.
FROM ros AS ros2
ARG CARLA_ROOT
RUN --mount=source=deploy/prepare-image.sh,target=/mnt/prepare.sh --mount=from=maps,target=/mnt/maps \
    --mount=from=official,target=/mnt/official \
    root="$(bash /mnt/prepare.sh find-carla /mnt/official "${CARLA_ROOT}")" \
    && cp --archive "${root}/." /opt/carla \
    && bash /mnt/prepare.sh set-up-carla /opt/carla /mnt/maps \
    && bash /mnt/prepare.sh add-manifests /
RUN apt-get update && apt-get install --yes --no-install-recommends \
        libegl1 libgl1 libomp5 libsdl2-2.0-0 libvulkan1 libxext6 vulkan-tools xdg-user-dirs \
        "ros-${ROS_DISTRO}-rmw-cyclonedds-cpp" "ros-${ROS_DISTRO}-rmw-zenoh-cpp" \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 1000 --group 1000 /var/lib/carlad
COPY --from=build /out /
COPY --from=build-ros /opt/interfaces /opt/interfaces
COPY --from=build-ros /out /usr/local
ENV CARLA_TARGET=/opt/carla HOME=/var/lib/carlad
# As in the `carla` target.
ENV NVIDIA_DRIVER_CAPABILITIES=all CARLAD_NVIDIA_MANIFEST=/usr/local/share/carlad/nvidia_icd.json \
    LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+${LD_LIBRARY_PATH}:}/usr/local/nvidia/lib64 \
    PATH=${PATH}:/usr/local/nvidia/bin
USER 1000:1000
ENTRYPOINT ["tini", "--", "carlad"]
CMD ["serve"]


FROM official AS carla
ARG CARLA_ROOT
USER 0
# NVIDIA's Vulkan driver finds no device without the GLVND libraries.
RUN --mount=source=deploy/prepare-image.sh,target=/mnt/prepare.sh \
    bash /mnt/prepare.sh install-packages libegl1 libgl1 libxext6 \
    && rm -rf /var/lib/apt/lists/* \
    && bash /mnt/prepare.sh add-manifests /
# A link, since ENV cannot take what a step has found.
RUN --mount=source=deploy/prepare-image.sh,target=/mnt/prepare.sh --mount=from=maps,target=/mnt/maps \
    root="$(bash /mnt/prepare.sh find-carla / "${CARLA_ROOT}")" \
    && bash /mnt/prepare.sh set-up-carla "${root}" /mnt/maps \
    && ln --symbolic "${root}" /usr/local/share/carlad/carla
COPY --from=build /out /
ENV CARLA_TARGET=/usr/local/share/carlad/carla
# GKE mounts the driver at /usr/local/nvidia, and adds it to no search path.
ENV NVIDIA_DRIVER_CAPABILITIES=all CARLAD_NVIDIA_MANIFEST=/usr/local/share/carlad/nvidia_icd.json \
    LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+${LD_LIBRARY_PATH}:}/usr/local/nvidia/lib64 \
    PATH=${PATH}:/usr/local/nvidia/bin
# The image's user `carla`, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["tini", "--", "carlad"]
CMD ["serve"]
