//! What sets UE5 since May 2026 apart.

use crate::fixture::*;

const UE5_DEV: &str = "--standin-dialect=ue5-dev";
const V1_0: &str = "--standin-dialect=1.0";

#[tokio::test]
async fn only_1_0_has_wide_records_and_shifted_indexes() {
    for (dialect, name, record_len, index) in
        [(UE5_DEV, "ue5-dev", 119, 15), (V1_0, "1.0", 131, 16)]
    {
        let mut fixture = Fixture::stepped(&[dialect]).await;
        let size = [("image_size_x", "4"), ("image_size_y", "4")];
        let pose = at(1.25, -2.5, 3.0);
        let camera = fixture.spawn("sensor.camera.instance_segmentation", &size, pose).await;
        let mut pictures = fixture.listen(&camera).await;

        let state = fixture.tick().await.state;
        assert_eq!(state.actor(camera.id).unwrap().transform, pose);
        assert_eq!(state.encode().len(), 36 + record_len * state.actors().count());
        let picture = with_timeout(pictures.next()).await.unwrap().unwrap();
        assert_eq!(picture.header.sensor_index, index);
        assert_eq!(fixture.client.dialect().await.unwrap().name(), name);
    }
}
