//! The API's services and methods, as its descriptors list them.

use std::{collections::BTreeMap, sync::LazyLock};

use prost::Message;
use prost_types::FileDescriptorSet;

#[derive(Debug)]
pub(crate) struct Method {
    /// With its package, such as `carlad.v1.LeaseService`.
    pub service: String,
    pub name: String,
    /// Whether the requests or the replies are a stream.
    pub streams: bool,
}

/// By the path of a call.
static METHODS: LazyLock<BTreeMap<String, Method>> = LazyLock::new(|| {
    let api = FileDescriptorSet::decode(carlad_api::DESCRIPTORS);
    let mut methods = BTreeMap::new();
    for file in api.expect("the build encodes the descriptors").file {
        for described in &file.service {
            let service = format!("{}.{}", file.package(), described.name());
            methods.extend(described.method.iter().map(|method| {
                let name = method.name().to_owned();
                let streams = method.client_streaming() || method.server_streaming();
                (format!("/{service}/{name}"), Method { service: service.clone(), name, streams })
            }));
        }
    }
    methods
});

pub(crate) fn all() -> impl Iterator<Item = &'static Method> {
    METHODS.values()
}

pub(crate) fn at(path: &str) -> Option<&'static Method> {
    METHODS.get(path)
}
