_target_: nodescout.data.sources.stored_shards.StoredShards
url: ???
