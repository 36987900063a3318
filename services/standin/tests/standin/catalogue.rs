use carlad_wire::Definition;

use crate::fixture::*;

async fn definitions(dialect: &str, catalogue: &str) -> Vec<Definition> {
    let args = [format!("--standin-dialect={dialect}"), format!("--standin-catalogue={catalogue}")];
    Fixture::ready(&[&args[0], &args[1]]).await.client.definitions().await.unwrap()
}

fn count(definitions: &[Definition], prefix: &str) -> usize {
    definitions.iter().filter(|definition| definition.id.starts_with(prefix)).count()
}

#[tokio::test]
async fn the_exact_catalogue_is_that_of_the_build() {
    for (dialect, vehicles, walkers, has, lacks) in [
        ("0.9.15", 41, 51, "vehicle.mini.cooper_s", "walker.pedestrian.0052"),
        ("0.9.16", 41, 52, "vehicle.lincoln.mkz_2017", "vehicle.lincoln.mkz2017"),
        ("dev", 41, 52, "walker.pedestrian.0001", "vehicle.mini.cooperst"),
        ("0.10.0", 11, 37, "vehicle.lincoln.mkz", "vehicle.tesla.model3"),
        ("ue5-dev", 17, 37, "vehicle.ue4.bmw.grantourer", "walker.pedestrian.0001"),
        ("1.0", 25, 37, "vehicle.tesla.model3", "vehicle.ue4.bmw.grantourer"),
    ] {
        let all = definitions(dialect, "exact").await;
        let counts = ["vehicle.", "walker.", has, lacks].map(|prefix| count(&all, prefix));
        assert_eq!([counts[0], counts[1], counts[3]], [vehicles, walkers, 0], "{dialect}");
        assert!(counts[2] > 0 && count(&all, "vehicle.nissan.patrol") > 0, "{dialect}");
    }
}

#[tokio::test]
async fn the_extended_catalogue_adds_the_same_names_to_every_build() {
    for (dialect, vehicles, walkers) in [("0.9.16", 42, 52), ("0.10.0", 40, 40)] {
        let all = definitions(dialect, "extended").await;
        assert_eq!([count(&all, "vehicle."), count(&all, "walker.")], [vehicles, walkers]);
        for id in ["vehicle.lincoln.mkz2017", "vehicle.tesla.model3", "walker.pedestrian.0003"] {
            assert_eq!(count(&all, id), 1, "{id} in {dialect}");
        }
    }
}

#[tokio::test]
async fn attributes_and_boxes_follow_the_model() {
    let fixture = Fixture::stepped(&[]).await;
    for (y, id, key, value, half_height) in [
        (0.0, "vehicle.vespa.zx125", "number_of_wheels", "2", 0.8),
        (10.0, "vehicle.volkswagen.t2_2021", "base_type", "van", 0.99),
        (20.0, "walker.pedestrian.0012", "age", "child", 0.65),
    ] {
        let actor = fixture.spawn(id, &[], at(0.0, y, 1.0)).await;
        assert_eq!(actor.description.attribute(key), Some(value));
        assert_eq!(actor.bounding_box.extent.z, half_height);
    }
}
