//! The checks of a configuration that need the launcher.

use std::{collections::BTreeSet, sync::Arc};

use crate::{Config, Launcher, Result};

/// Refuses a pool whose servers could not start, or would share a port or a ROS domain.
pub(super) fn check_pools(config: &Config) -> Result<()> {
    let launcher = Launcher::new(Arc::new(config.clone()))?;
    let (mut ports, mut domains) = (BTreeSet::new(), BTreeSet::new());
    for pool in &config.pools {
        for slot in pool.slots() {
            launcher.check_pooled(&slot.spec).map_err(|error| pool.cannot_work(error))?;
            let first = slot.spec.port;
            if first != 0 && !(first..first + 3).all(|port| ports.insert(port)) {
                let clash = format!("its ports from {first} overlap another pool's; move them");
                return Err(pool.cannot_work(clash));
            }
            let domain = launcher.fixed_ros_domain(&slot.spec);
            if let Some(domain) = domain.filter(|domain| !domains.insert(*domain)) {
                let clash = format!(
                    "another pool is on ROS domain {domain}; set ros_domain_id to another, \
                         or to \"auto\""
                );
                return Err(pool.cannot_work(clash));
            }
        }
    }
    Ok(())
}
