# A copy of the cache that `nodescout prepare` filled, with its manifest.json. Pass the model= that it was cut
# for. Shards are streamed in each epoch, and a transfer that fails is tried again for a minute.
_target_: nodescout.data.sources.stored_shards.StoredShards
url: ???  # a folder, a URL (http needs curl), or a command: 'pipe:aws s3 cp s3://bucket/cache/{} -'
