use tonic::service::Routes;

use super::Api;

pub(super) fn route(routes: Routes, _: Api, _message_limit: usize) -> Routes {
    routes
}
